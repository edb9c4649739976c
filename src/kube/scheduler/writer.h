/* Sends all the scheduler's writes, and makes sure that none can take effect after the lease has
 * passed to another replica. */
#ifndef KUBE_SCHEDULER_WRITER_H
#define KUBE_SCHEDULER_WRITER_H

#include "base/output/json.h"
#include "kube/client/channel.h"
#include "kube/objects/objects.h"

enum {
    /* More slots gain nothing, and make the server's API Priority and Fairness reject some
     * binds. */
    BIND_SLOTS = 64,
    BACKGROUND_SLOTS = 32,
};

struct writer {
    struct channel binds;      /* the writes that a pod's start waits for */
    struct channel background; /* statuses and Events */
    double takeover_at;
    struct text path, body; /* of the request that is being built */
};

/* How to send one write, and who gets its reply. */
struct write {
    struct channel *channel; /* must have a free slot */
    const char *method;
    enum body_type body_type;
    void (*on_reply)(void *context, const struct reply *reply);
    void *context;
};

/* Opens both channels. `writer` must stay at the same address. */
void writer_open(struct writer *writer, struct client *client);
void writer_close(struct writer *writer);
/* Sends the started requests and delivers the replies. The times come from struct
 * leader_election. */
void writer_step(struct writer *writer, double send_until, double takeover_at);

/* Begins a request to an object's path followed by `subresource`, such as "/status". The caller
 * writes the body and calls writer_send(). With a NULL `object`, the caller also fills in the
 * path. */
json_writer *writer_begin(struct writer *writer, const struct object *object,
                          const char *subresource);
void writer_send(struct writer *writer, json_writer *body, struct write write);
/* Sends a request to the writer's path, with a body that is not JSON, or with none. */
void writer_send_bytes(struct writer *writer, const struct text *body, struct write write);

/* Writes the UID and resourceVersion inside "metadata", so that the server rejects the write if the
 * object has changed. */
void write_version(json_writer *json, const struct object *object);
/* Writes the fields of an ObjectReference. */
void write_reference(json_writer *json, enum kind kind, const char *key, const char *uid);

#endif
