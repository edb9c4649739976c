/* Sends binds, and settles those whose outcome is unknown.
 *
 *   sent -> confirmed (the watch shows the pod bound)
 *        -> rejected, or never delivered (the pod is no longer assumed, and backs off)
 *        -> unknown -> fenced -> the watch shows a new version, bound or not
 *
 * A bind names the pod's UID and resourceVersion, so it can succeed only while the pod is
 * unchanged. The pod therefore stays assumed until the watch shows any other version.
 *
 * A missing reply proves nothing: the server may have applied the bind, or be about to. Reading the
 * pod proves nothing either. So we send a fence, which is a change to the pod's status with the
 * same precondition. Only one of the two writes can succeed, and either way the watch brings a new
 * version. */
#include "kube/scheduler/scheduler.h"

#include "base/output/log.h"

#include <inttypes.h>

/* How long the watch has to show the outcome, before a fence is sent. */
static const double after_success_seconds = 30, after_conflict_seconds = 1,
                    after_no_reply_seconds = 0.2, after_fence_seconds = 5;

static void await_watch(struct scheduler *s, struct queued_pod *queued, double seconds)
{
    reflector_expect_event(&s->informers->reflectors[KIND_POD]);
    scheduling_queue_back_off(s->queue, queued, seconds);
}

static void on_bind_reply(struct scheduler *s, struct queued_pod *queued, const struct reply *reply)
{
    const struct pod *pod = queued->pod;
    long status = reply->status;
    if (status / 100 == 2) {
        await_watch(s, queued, after_success_seconds);
    } else if (status == 409 || status == 404) {
        scheduling_queue_back_off(s->queue, queued, after_conflict_seconds);
    } else if (!reply->was_sent || status == 429 || status == 401) {
        LOG(LEVEL_WARNING, "a bind will be retried", "pod", pod->object.key, "error",
            reply_describe(reply).text);
        /* The node stays nominated, so that no pod of lower priority takes it. It is checked again
         * before the next try. */
        scheduling_queue_reset(s->queue, queued, pod->node);
        scheduling_queue_back_off(s->queue, queued, reply->retry_after);
    } else if (status == 400 || status == 403 || status == 422) {
        bind_cards_unlock(s, pod);
        pod_status_fail_attempt(
            s, queued,
            atom_format(s->kube->atoms, "Binding rejected: %s", reply_describe(reply).text));
    } else {
        LOG(LEVEL_WARNING, "the outcome of a bind is not known", "pod", pod->object.key, "node",
            pod->node, "error", reply_describe(reply).text);
        queued->bind_error = atom_text(s->kube->atoms, reply_describe(reply).text);
        if (queued->failures == 2)
            event_recorder_add(
                &s->recorder, EVENT_FAILED, pod, pod->spec->scheduler,
                atom_format(s->kube->atoms, "Binding failed: %s", queued->bind_error));
        /* Back off, so that a pod whose binds always end this way does not keep the server busy. */
        scheduling_queue_back_off(s->queue, queued,
                                  fmax(fmax(after_no_reply_seconds, reply->retry_after),
                                       backoff(queued->failures++, 10)));
    }
}

void bind_send(struct scheduler *s, struct queued_pod *queued)
{
    const struct pod *pod = queued->pod;
    if (!bind_cards_may_send(s, queued))
        return;
    queued->step = STEP_CONFIRM_BIND;
    queued->bind_error = NULL;
    json_writer *json = writer_begin(&s->writer, &pod->object, "/binding");
    json_text(json, "apiVersion", "v1");
    json_text(json, "kind", "Binding");
    json_open_map(json, "metadata");
    json_text(json, "name", object_name(&pod->object));
    write_version(json, &pod->object);
    bind_cards_annotate(s, json, pod);
    json_close_map(json);
    json_open_map(json, "target");
    json_text(json, "kind", "Node");
    json_text(json, "name", pod->node);
    json_close_map(json);
    pod_write_send(s, queued, json, (struct write){&s->writer.binds, "POST", BODY_JSON},
                   on_bind_reply);
}

static void on_fence_reply(struct scheduler *s, struct queued_pod *queued,
                           const struct reply *reply)
{
    if (reply->status / 100 == 2 || reply->status == 409 || reply->status == 404) {
        await_watch(s, queued, after_fence_seconds);
        return;
    }
    LOG(LEVEL_WARNING, "cannot cancel an unconfirmed bind", "pod", queued->pod->object.key, "error",
        reply_describe(reply).text);
    scheduling_queue_back_off(s->queue, queued,
                              reply->retry_after > 0 ? reply->retry_after : after_fence_seconds);
}

void bind_fence(struct scheduler *s, struct queued_pod *queued)
{
    struct atoms *atoms = s->kube->atoms;
    const struct pod *pod = queued->pod;
    /* A patch that changed nothing would make no new version, so the message includes the
     * version. */
    const char *message = atom_format(
        atoms, "the bind of version %" PRIu64 " to %s was not confirmed (%s); trying again",
        pod->object.version, pod->node,
        queued->bind_error ? queued->bind_error : "the watch did not show it");
    const struct pod_condition *condition =
        ATOM(atoms, struct pod_condition, atom_text(atoms, "SchedulerError"), message);
    s->fences++;
    scheduling_queue_take(s->queue, queued);
    pod_write_send(s, queued, pod_status_patch(s, pod, condition, pod->nominated_node),
                   (struct write){&s->writer.binds, "PATCH", BODY_STRATEGIC_PATCH}, on_fence_reply);
}
