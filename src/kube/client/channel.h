/* A channel is a set of concurrent requests to one server. They share one HTTP/2 connection, or
 * have one connection each with HTTP/1.1.
 *
 * A channel has a fixed number of slots, and each slot carries one request at a time:
 *
 *   free -> in flight -> free
 *                     -> backing off (the server is down or overloaded) -> free
 *
 * A slot backs off for at least as long as Retry-After asks, so the load adapts to the server. A
 * timeout may mean that the connection is dead, so it aborts every request on the channel. */
#ifndef KUBE_CLIENT_CHANNEL_H
#define KUBE_CLIENT_CHANNEL_H

#include "kube/client/client.h"

struct reply {
    long status;       /* the HTTP status, or 0 if no reply came */
    bool was_sent;     /* false only if the request cannot have reached the server */
    const char *error; /* why the reply is missing or cut short, or NULL */
    const char *body;
    size_t length;
    double retry_after; /* the seconds to wait if a retry may succeed; otherwise 0 */
};

struct request {
    const char *method;      /* NULL for GET */
    const char *path;        /* includes the query string; channel_send() copies it */
    const struct text *body; /* NULL for no body; channel_send() copies it */
    enum body_type body_type;
    double timeout_seconds;
    bool wants_gzip;
    /* If this is set, it receives each line of a 200 response as the line arrives. It returns false
     * to end the request. */
    bool (*on_line)(void *context, const char *line, size_t length);
    /* Is called exactly once, from channel_step() or channel_abort(). The reply is valid only
     * during the call. */
    void (*on_reply)(void *context, const struct reply *reply);
    void *context;
};

struct channel {
    struct client *client;
    struct listener listener;
    CURLM *multi;
    struct transfer *slots;
    size_t slot_count, in_flight;
    VEC(int) sockets;
    /* When libcurl wants to be called next, even if no socket is ready. */
    double curl_due_at;
    /* Nothing is sent from this time on. The owner may set it to the end of a lease. */
    double valid_until;
    double mean_latency_seconds; /* a moving average */
    unsigned failures;           /* consecutive failed requests */
};

/* Opens a channel with `slot_count` slots. `channel` must stay at the same address. */
void channel_open(struct channel *channel, struct client *client, size_t slot_count);
/* Aborts the requests in flight and frees the channel's resources. */
void channel_close(struct channel *channel);

/* Returns whether a request can be sent now. If the only idle slots are backing off, the loop will
 * wake when one becomes free. */
bool channel_has_free_slot(struct channel *channel);
/* Starts a request. The channel must have a free slot. */
void channel_send(struct channel *channel, const struct request *request);
/* Lets libcurl work, and delivers the finished replies. Call it after each loop_wait(), and again
 * after sending. */
void channel_step(struct channel *channel);
/* Closes the connections and discards unsent data. Each request in flight fails with `why`. */
void channel_abort(struct channel *channel, const char *why);

static inline bool reply_is_ok(const struct reply *reply)
{
    return reply->status / 100 == 2 && !reply->error;
}

/* A description of a failed request, returned by value. */
struct reply_text {
    char text[512];
};
/* Describes what went wrong, with the server's own message if it gave one. */
struct reply_text reply_describe(const struct reply *reply);

#endif
