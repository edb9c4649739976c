/* Requests that share one HTTP/2 connection, or with HTTP/1.1 have one each.
 *
 * A channel has a fixed number of slots. A slot whose request meets a server that is down or
 * overloaded rests for a while, as long as Retry-After asks, so the load adapts by itself. A
 * time-out may mean a dead connection, and ends every request on the channel. */
#ifndef KUBE_CLIENT_CHANNEL_H
#define KUBE_CLIENT_CHANNEL_H

#include "kube/client/client.h"

struct reply {
    long status;       /* 0 if there was none */
    bool was_sent;     /* false only if it cannot have reached the server */
    const char *error; /* why the reply is missing or cut short, or NULL */
    const char *body;
    size_t length;
    double retry_after; /* if a later try may do better, the seconds to wait; otherwise 0 */
};

struct request {
    const char *method;      /* NULL for GET */
    const char *path;        /* with its query; copied */
    const struct text *body; /* copied; NULL for none */
    enum body_type body_type;
    double timeout_seconds;
    bool wants_gzip;
    /* Optional: takes each line of a 200's body as it comes. Returning false ends the request. */
    bool (*on_line)(void *context, const char *line, size_t length);
    /* Called once, from channel_step() or channel_abort(). The reply is lent. */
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
    double curl_due_at;
    double valid_until; /* from then on not a byte goes out; the owner's to set, if it cares */
    double mean_latency_seconds; /* from a request to its reply */
    unsigned failures;           /* in a row */
};

/* `channel` must not move. */
void channel_open(struct channel *channel, struct client *client, size_t width);
/* Aborts what is in flight. */
void channel_close(struct channel *channel);

/* Whether a slot is free. If one is only resting, the loop wakes for it. */
bool channel_has_free_slot(struct channel *channel);
/* The channel has room. */
void channel_send(struct channel *channel, const struct request *request);
/* Call after each wait, and again after sending. */
void channel_step(struct channel *channel);
/* Drops the connections with all that they have not yet sent. */
void channel_abort(struct channel *channel, const char *why);

static inline bool reply_is_ok(const struct reply *reply)
{
    return reply->status / 100 == 2 && !reply->error;
}

/* What went wrong, with the server's own message if it gave one. */
struct reply_text {
    char text[512];
};
struct reply_text reply_describe(const struct reply *reply);

#endif
