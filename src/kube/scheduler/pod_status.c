/* A waiting pod's status. Nothing is queued but the ticket: what to say is worked out when its
 * turn comes, and compared with what the watch last showed. So changes coalesce, and a write that
 * fails, or is undone, is made again. */
#include "base/output/log.h"
#include "base/util/timestamp.h"
#include "kube/scheduler/scheduler.h"
#include "kube/scheduler/timer_heap.h"

enum {
    REPLY_SECONDS = 60, /* longer than any request lives */
    WATCH_SECONDS = 5,
    LONGEST_BACKOFF_SECONDS = 60,
    LEAST_SWEEP_SECONDS = 10,
};

/* A change in the cluster can outdate every message. They are rewritten at this pace at most. */
static const double sweep_seconds_per_pod = 0.03;
static const double slice_seconds = 0.002;

static void look_again_in(struct scheduler *s, struct queued_pod *queued, double seconds)
{
    timer_heap_put(&s->status_checks, &queued->status_entry, s->queue->loop->now + seconds,
                   queued->order);
}

void pod_status_check(struct scheduler *s, struct queued_pod *queued)
{
    if (!queued->status_entry.heap || (double)queued->status_entry.rank > s->queue->loop->now * 1e6)
        look_again_in(s, queued, 0);
}

void pod_status_check_in(struct scheduler *s, struct queued_pod *queued, double seconds)
{
    if (!queued->status_entry.heap)
        look_again_in(s, queued, seconds);
}

json_writer *pod_status_patch(struct scheduler *s, const struct pod *pod,
                              const struct pod_condition *condition, const char *nominated_node)
{
    json_writer *json = writer_begin(&s->writer, &pod->object, "/status");
    json_open_map(json, "metadata");
    write_version(json, &pod->object); /* or it could land on a pod that is bound by then */
    json_close_map(json);
    json_open_map(json, "status");
    if (nominated_node != pod->nominated_node)
        json_text(json, "nominatedNodeName", nominated_node);
    if (condition && text_is(condition->reason, REASON_TIMED_OUT)) {
        json_text(json, "phase", "Failed");
        json_text(json, "reason", condition->reason);
        json_text(json, "message", condition->message);
    }
    if (condition) {
        json_open_list(json, "conditions");
        json_open_map(json, NULL);
        json_text(json, "type", "PodScheduled");
        json_text(json, "status", "False");
        json_text(json, "reason", condition->reason);
        json_text(json, "message", condition->message);
        json_integer(json, "observedGeneration", pod->generation);
        if (!pod->unscheduled_condition ||
            text_is(pod->unscheduled_condition->reason, "SchedulingGated"))
            json_text(json, "lastTransitionTime", time_format(time_micros()).text);
        json_close_map(json);
        json_close_list(json);
    }
    json_close_map(json);
    return json;
}

static void on_reply(struct scheduler *s, struct queued_pod *queued, const struct reply *reply)
{
    bool is_settled = reply->status / 100 == 2 || reply->status == 409 || reply->status == 404;
    if (!is_settled)
        LOG(LEVEL_WARNING, "cannot write a pod's status", "pod", queued->pod->object.key, "error",
            reply_describe(reply).text);
    queued->status_failures = is_settled ? 0 : queued->status_failures + 1;
    look_again_in(s, queued,
                  is_settled ? WATCH_SECONDS
                             : fmax(reply->retry_after,
                                    backoff(queued->status_failures + 2, LONGEST_BACKOFF_SECONDS)));
}

/* The version that our own write makes is no reason to work the message out again. */
static bool has_arrived(const struct queued_pod *queued)
{
    return queued->is_writing_status && queued->condition == queued->pod->unscheduled_condition &&
           queued->pod->held_node == queued->pod->nominated_node;
}

static void tell(struct scheduler *s, struct queued_pod *queued)
{
    const struct pod *pod = queued->pod;
    bool is_done = pod->is_assumed || has_arrived(queued);
    heap_remove(&queued->status_entry);
    queued->is_writing_status = false;
    if (is_done)
        return;
    if (queued->group || pod->is_in_pending_queue)
        queued->condition =
            queued->group ? scheduling_queue_explain(s->queue, queued) : turns_explain(s, queued);
    if ((queued->group || pod->is_in_pending_queue) && !queued->condition) {
        look_again_in(s, queued, 1);
        return;
    }
    const struct pod_condition *complaint = queued->condition;
    if (!complaint ||
        (complaint == pod->unscheduled_condition && pod->held_node == pod->nominated_node))
        return;
    if (complaint != queued->event_condition)
        event_recorder_add(&s->recorder, EVENT_FAILED, pod, pod->spec->scheduler,
                           complaint->message);
    pod_groups_note_pod(s, pod);
    queued->event_condition = complaint;
    queued->is_writing_status = true;
    look_again_in(s, queued, REPLY_SECONDS);
    scheduler_send(s, queued, pod_status_patch(s, pod, complaint, pod->held_node),
                   (struct write){&s->writer.background, "PATCH", BODY_STRATEGIC_PATCH}, on_reply);
}

static void sweep(struct scheduler *s)
{
    struct scheduling_queue *queue = s->queue;
    bool has_refused = queue->unschedulable_count || s->kube->share.parked.count;
    if (s->swept_generation == queue->cache->generation || !has_refused ||
        !loop_is_due(queue->loop, s->next_sweep_at))
        return;
    s->swept_generation = queue->cache->generation;
    s->next_sweep_at = queue->loop->now +
                       fmax(LEAST_SWEEP_SECONDS, (double)queue->pods.count * sweep_seconds_per_pod);
    EACH_QUEUED_POD (queued, queue) {
        if (!queued->group && !(queued->pod->is_in_pending_queue && queued->condition))
            continue;
        queued->is_writing_status = false; /* what is on its way may be out of date */
        pod_status_check_in(s, queued, 0);
    }
}

void pod_status_step(struct scheduler *s, size_t most)
{
    struct loop *loop = s->queue->loop;
    struct channel *chores = &s->writer.background;
    sweep(s);
    double until = 0;
    for (struct heap_entry *due; chores->in_flight < most &&
                                 (due = timer_heap_due(&s->status_checks, loop)) &&
                                 channel_has_free_slot(chores);) {
        until = until > 0 ? until : loop_clock() + slice_seconds;
        tell(s, CONTAINER_OF(due, struct queued_pod, status_entry));
        if (loop_clock() > until) {
            loop_wake_by(loop, 0);
            return;
        }
    }
}
