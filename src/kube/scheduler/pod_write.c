/* Sends writes about queued pods. The pod may be gone or reset before the reply comes, so the reply
 * finds it again by key, and is dropped if the epoch has changed. */
#include "kube/scheduler/scheduler.h"

/* One write in flight, which is freed with its reply. `key` is only compared and never read, so the
 * collector may free it. */
struct pod_write {
    struct scheduler *scheduler;
    const char *key;
    uint64_t epoch;
    pod_reply_handler *on_reply;
};

static void on_request_reply(void *context, const struct reply *reply)
{
    struct pod_write *request = context;
    struct queued_pod *queued = scheduling_queue_find(request->scheduler->queue, request->key);
    if (queued && queued->epoch == request->epoch)
        request->on_reply(request->scheduler, queued, reply);
    free(request);
}

void pod_write_send(struct scheduler *s, const struct queued_pod *queued, json_writer *body,
                    struct write write, pod_reply_handler *on_reply)
{
    struct pod_write *request = must(malloc(sizeof *request));
    *request = (struct pod_write){s, queued->pod->object.key, queued->epoch, on_reply};
    write.on_reply = on_request_reply;
    write.context = request;
    writer_send(&s->writer, body, write);
}
