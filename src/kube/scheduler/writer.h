/* Every write of a scheduler goes through here, and so stays within its lease. */
#ifndef KUBE_SCHEDULER_WRITER_H
#define KUBE_SCHEDULER_WRITER_H

#include "base/output/json.h"
#include "kube/client/channel.h"
#include "kube/objects/objects.h"

enum {
    /* More than this gains nothing, and makes the server's fair queueing refuse some. */
    BIND_SLOTS = 64,
    BACKGROUND_SLOTS = 32,
};

struct writer {
    struct channel binds;      /* whatever a pod's start waits for */
    struct channel background; /* conditions and Events */
    double takeover_at;
    struct text path, body; /* of the request that is being made */
};

struct write {
    struct channel *channel; /* has room */
    const char *method;
    enum body_type body_type;
    void (*on_reply)(void *context, const struct reply *reply);
    void *context;
};

/* `writer` must not move. */
void writer_open(struct writer *writer, struct client *client);
void writer_close(struct writer *writer);
/* Sends what has been asked for, and takes in the replies. The times are those of a `struct lead`.
 */
void writer_step(struct writer *writer, double acts_until, double passes_at);

/* Begins a request to an object's path, followed by `part`. Write its body, and send it. With a
 * NULL `object`, the caller adds the path. */
json_writer *writer_begin(struct writer *writer, const struct object *object, const char *part);
void writer_send(struct writer *writer, json_writer *body, struct write write);

/* Inside "metadata": the server refuses the write unless the object is still this very version. */
void write_version(json_writer *json, const struct object *object);
/* The members of an ObjectReference. */
void write_reference(json_writer *json, enum kind kind, const char *key, const char *uid);

#endif
