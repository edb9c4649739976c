/* Writes the PodScheduled condition and the nominated node of pending pods.
 *
 *   check scheduled -> write in flight -> seen on the watch
 *                                      -> check scheduled (the write failed, or was not seen)
 *
 * Only the check is queued, not the message. The message is worked out when the check is due, and
 * compared with what the watch last showed. So changes coalesce, and a write that fails or is
 * undone is repeated. */
#include "base/output/log.h"
#include "base/util/timestamp.h"
#include "kube/scheduler/scheduler.h"
#include "kube/scheduler/timer_heap.h"

#define REASON_TIMED_OUT "ResourceReservationTimeout"

enum {
    REPLY_SECONDS = 60, /* longer than any request can take */
    /* How long the watch has to show a write before the status is checked again. */
    WATCH_SECONDS = 5,
    MAX_BACKOFF_SECONDS = 60,
    MIN_CHECK_ALL_SECONDS = 10,
};

/* One change in the cluster can outdate every message. This limits how often all are rewritten. */
static const double check_all_seconds_per_pod = 0.03;
static const double slice_seconds = 0.002;

static void schedule_check(struct scheduler *s, struct queued_pod *queued, double seconds)
{
    timer_heap_put(&s->status_checks, &queued->status_entry, s->queue->loop->now + seconds,
                   queued->order);
}

void pod_status_check(struct scheduler *s, struct queued_pod *queued)
{
    if (!queued->status_entry.heap || (double)queued->status_entry.rank > s->queue->loop->now * 1e6)
        schedule_check(s, queued, 0);
}

void pod_status_check_in(struct scheduler *s, struct queued_pod *queued, double seconds)
{
    if (!queued->status_entry.heap)
        schedule_check(s, queued, seconds);
}

void pod_status_fail_attempt(struct scheduler *s, struct queued_pod *queued, const char *message)
{
    struct atoms *atoms = s->kube->atoms;
    /* The reason "Unschedulable" would make an autoscaler add nodes in vain. */
    const struct pod_condition *condition =
        ATOM(atoms, struct pod_condition, atom_text(atoms, "SchedulerError"), message);
    if (condition != queued->condition)
        LOG(LEVEL_WARNING, "cannot schedule a pod", "pod", queued->pod->object.key, "error",
            message);
    queued->condition = condition;
    s->attempts[queued->scheduler_index][RESULT_ERROR]++;
    /* A gang member keeps its node, because the rest of its gang may be bound already. */
    const struct role *role = queued->pod->engine.task == NO_TASK ? NULL : queued->pod->batch.role;
    bool keeps_node = role && role->job->staying > 1 && job_is_gang(role->job);
    scheduling_queue_reset(s->queue, queued, keeps_node ? queued->pod->node : NULL);
    scheduling_queue_back_off(s->queue, queued,
                              backoff(4 + ++queued->failures, MAX_BACKOFF_SECONDS));
    pod_status_check(s, queued);
}

json_writer *pod_status_patch(struct scheduler *s, const struct pod *pod,
                              const struct pod_condition *condition, const char *nominated_node)
{
    json_writer *json = writer_begin(&s->writer, &pod->object, "/status");
    json_open_map(json, "metadata");
    write_version(json, &pod->object); /* so that it cannot apply to a pod that is bound by then */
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

/* Explains why a pod waits in the queue tree. The last explanation is reused if it still
 * applies. */
static const struct explanation *explanation_of(struct scheduler *s, const struct pod *pod)
{
    const struct job *job = queue_tree_job_of(&s->kube->queue_tree, pod->engine.task);
    struct explanation *last = &s->explained.result;
    uint64_t generation = s->informers->cache.generation, version = s->kube->queue_tree.version;
    bool is_alike = s->explained.translation == pod->engine.translation &&
                    s->explained.labels == pod->labels && !pod->live.held_node;
    if (s->explained.job == job && s->explained.cache_generation == generation &&
        s->explained.tree_version == version &&
        s->explained.engine_generation == s->kube->cluster->cache.generation && last->kind &&
        (last->applies_to_whole_job || is_alike))
        return last;
    map_free(&last->fitting);
    *last = explain_wait(s->kube, pod);
    s->explained.translation = pod->live.held_node ? NULL : pod->engine.translation;
    s->explained.labels = pod->labels;
    s->explained.job = job;
    s->explained.cache_generation = generation;
    s->explained.tree_version = version;
    s->explained.engine_generation = s->kube->cluster->cache.generation;
    return last;
}

/* Returns the condition of a pod in the queue tree, or NULL if its next cycle will place it. */
static const struct pod_condition *explain_batch_pod(struct scheduler *s,
                                                     const struct queued_pod *queued)
{
    const struct pod *pod = queued->pod;
    const struct explanation *why = explanation_of(s, pod);
    if (!why->kind)
        return NULL;
    const struct job *job = queue_tree_job_of(&s->kube->queue_tree, pod->engine.task);
    /* An autoscaler adds nodes only for the pods whose reason is "Unschedulable". */
    const char *reason = job->progress.has_timed_out && job->def.fails_on_timeout ? REASON_TIMED_OUT
                         : why->kind == OBSTACLE_MEMBERS                          ? "WaitingForGang"
                         : !why->more_nodes_would_help                            ? "WaitingInQueue"
                         : map_get(&why->fitting, pod->object.key)
                             ? "Schedulable"
                             : reason_for_refusal(why->refusal.message);
    const char *message =
        why->hold ? atom_format(s->kube->atoms, "%s Note that %s.", why->refusal.message, why->hold)
                  : why->refusal.message;
    return ATOM(s->kube->atoms, struct pod_condition, atom_text(s->kube->atoms, reason), message);
}

static void on_reply(struct scheduler *s, struct queued_pod *queued, const struct reply *reply)
{
    bool is_settled = reply->status / 100 == 2 || reply->status == 409 || reply->status == 404;
    if (!is_settled)
        LOG(LEVEL_WARNING, "cannot write a pod's status", "pod", queued->pod->object.key, "error",
            reply_describe(reply).text);
    queued->status_failures = is_settled ? 0 : queued->status_failures + 1;
    schedule_check(s, queued,
                   is_settled ? WATCH_SECONDS
                              : fmax(reply->retry_after,
                                     backoff(queued->status_failures + 2, MAX_BACKOFF_SECONDS)));
}

/* Returns whether the watch shows the status that we wrote. That new version of the pod is no
 * reason to work the message out again. A pod that has been given a node since the write has no
 * condition, which says nothing about that write. */
static bool is_own_write_seen(const struct queued_pod *queued)
{
    return queued->is_writing_status && queued->condition &&
           queued->condition == queued->pod->unscheduled_condition &&
           queued->pod->live.held_node == queued->pod->nominated_node;
}

/* Releases the pod's claims once its status says why it waits. That write has also made sure that
 * no earlier bind can succeed. */
static void release_claims(struct scheduler *s, struct queued_pod *queued)
{
    double seconds = queued->condition ? pending_claims_release(s, queued) : 0;
    if (seconds > 0)
        schedule_check(s, queued, seconds);
}

static void update_status(struct scheduler *s, struct queued_pod *queued)
{
    const struct pod *pod = queued->pod;
    bool is_done = pod->live.is_assumed || is_own_write_seen(queued);
    heap_remove(&queued->status_entry);
    queued->is_writing_status = false;
    if (is_done && !pod->live.is_assumed)
        release_claims(s, queued);
    if (is_done)
        return;
    if (queued->group || pod->live.is_in_pending_queue)
        queued->condition = queued->group ? scheduling_queue_explain(s->queue, queued)
                                          : explain_batch_pod(s, queued);
    if ((queued->group || pod->live.is_in_pending_queue) && !queued->condition) {
        schedule_check(s, queued, 1);
        return;
    }
    const struct pod_condition *condition = queued->condition;
    if (!condition ||
        (condition == pod->unscheduled_condition && pod->live.held_node == pod->nominated_node)) {
        release_claims(s, queued);
        return;
    }
    if (condition != queued->event_condition)
        event_recorder_add(&s->recorder, EVENT_FAILED, pod, pod->spec->scheduler,
                           condition->message);
    pod_groups_note_pod(s, pod);
    queued->event_condition = condition;
    queued->is_writing_status = true;
    schedule_check(s, queued, REPLY_SECONDS);
    pod_write_send(s, queued, pod_status_patch(s, pod, condition, pod->live.held_node),
                   (struct write){&s->writer.background, "PATCH", BODY_STRATEGIC_PATCH}, on_reply);
}

/* Schedules a check of every unschedulable pod, if the cluster has changed since they were last all
 * checked. */
static void check_all_if_changed(struct scheduler *s)
{
    struct scheduling_queue *queue = s->queue;
    bool has_unschedulable = queue->unschedulable_count || s->kube->queue_tree.parked.count;
    if (s->checked_all_generation == queue->cache->generation || !has_unschedulable ||
        !loop_is_due(queue->loop, s->next_check_all_at))
        return;
    s->checked_all_generation = queue->cache->generation;
    s->next_check_all_at =
        queue->loop->now +
        fmax(MIN_CHECK_ALL_SECONDS, (double)queue->pods.count * check_all_seconds_per_pod);
    EACH_QUEUED_POD (queued, queue) {
        if (!queued->group && !(queued->pod->live.is_in_pending_queue && queued->condition))
            continue;
        queued->is_writing_status = false; /* the write in flight may be out of date */
        pod_status_check_in(s, queued, 0);
    }
}

void pod_status_step(struct scheduler *s, size_t max_in_flight)
{
    struct loop *loop = s->queue->loop;
    struct channel *background = &s->writer.background;
    check_all_if_changed(s);
    double until = 0;
    for (struct heap_entry *due; background->in_flight < max_in_flight &&
                                 (due = timer_heap_due(&s->status_checks, loop)) &&
                                 channel_has_free_slot(background);) {
        until = until > 0 ? until : loop_clock() + slice_seconds;
        update_status(s, CONTAINER_OF(due, struct queued_pod, status_entry));
        if (loop_clock() > until) {
            loop_wake_by(loop, 0);
            return;
        }
    }
}
