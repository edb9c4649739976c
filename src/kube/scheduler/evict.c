/* Evicts the victims of preemption, in the same steps as kube-scheduler. The preemptor is nominated
 * to the node and waits. Each victim goes through these states:
 *
 *   scheduled -> DisruptionTarget condition written -> deleted -> gone (seen on the watch)
 *
 * A victim uses its resources until it is gone. A failed request is retried for as long as the
 * preemptor stays nominated. The scheduler owns each struct pending_eviction, and frees it when the
 * deletion is accepted or the eviction is cancelled. */
#include "base/output/log.h"
#include "base/util/timestamp.h"
#include "kube/scheduler/scheduler.h"
#include "kube/scheduler/timer_heap.h"

enum {
    MAX_BACKOFF_SECONDS = 60
};

/* How soon to look again at a victim whose own bind is not confirmed yet. */
static const double unconfirmed_bind_seconds = 0.05;
static const char released_message[] = "Released, because the rest of its gang could not be bound";

/* The eviction of the pod `key`, from its start until the server accepts the deletion. */
struct pending_eviction {
    const char *key, *uid, *preemptor, *preemptor_uid, *scheduler_name, *node; /* atoms */
    struct scheduler *scheduler;
    struct heap_entry entry;
    bool has_disruption_target, is_unconditional;
    unsigned failures;
};

static struct pod *victim_of(const struct pending_eviction *e)
{
    struct pod *pod = store_get(&e->scheduler->kube->store, KIND_POD, e->key);
    return pod && pod->object.uid == e->uid ? pod : NULL;
}

static void schedule_eviction(struct pending_eviction *e, double seconds)
{
    struct scheduling_queue *queue = e->scheduler->queue;
    timer_heap_put(&e->scheduler->evictions, &e->entry, queue->loop->now + seconds,
                   ++queue->serial);
    loop_wake_by(queue->loop, queue->loop->now + seconds);
}

static void finish(struct pending_eviction *e)
{
    heap_remove(&e->entry);
    map_remove(&e->scheduler->all_evictions, MAP_KEY(e));
    free(e);
}

static void cancel(struct pending_eviction *e)
{
    struct pod *victim = victim_of(e);
    if (victim)
        live_cache_set_evicting(&e->scheduler->informers->cache, victim, false);
    finish(e);
}

static void on_reply(void *context, const struct reply *reply)
{
    struct pending_eviction *e = context;
    if (reply->status / 100 == 2 && e->has_disruption_target) {
        struct scheduler *s = e->scheduler;
        struct pod gone = {.object = {.key = e->key, .uid = e->uid}};
        event_recorder_add(&s->recorder, EVENT_PREEMPTED, &gone, e->scheduler_name,
                           e->preemptor
                               ? atom_format(s->kube->atoms, "Preempted by pod %s on node %s",
                                             e->preemptor_uid, e->node)
                               : atom_text(s->kube->atoms, released_message));
        LOG(LEVEL_INFO, e->preemptor ? "preempted" : "released", "pod", e->key, "node", e->node,
            "for", e->preemptor);
        finish(e);
    } else if (reply->status / 100 == 2) {
        e->has_disruption_target = true;
        schedule_eviction(e, 0);
    } else { /* if the victim is gone, the next try notices */
        if (reply->status != 404)
            LOG(LEVEL_WARNING, "cannot preempt a pod", "pod", e->key, "error",
                reply_describe(reply).text);
        schedule_eviction(e, fmax(reply->retry_after, backoff(++e->failures, MAX_BACKOFF_SECONDS)));
    }
}

static void send_disruption_target(struct scheduler *s, struct pending_eviction *e,
                                   const struct pod *victim)
{
    json_writer *json = writer_begin(&s->writer, &victim->object, "/status");
    json_open_map(json, "metadata");
    json_text(json, "uid", e->uid);
    json_close_map(json);
    json_open_map(json, "status");
    json_open_list(json, "conditions");
    json_open_map(json, NULL);
    json_text(json, "type", "DisruptionTarget");
    json_text(json, "status", "True");
    json_text(json, "reason", "PreemptionByScheduler");
    json_text(json, "message",
              atom_format(s->kube->atoms, "%s: %s", e->scheduler_name,
                          e->preemptor ? "preempting to accommodate a higher priority pod"
                                       : released_message));
    json_text(json, "lastTransitionTime", time_format(time_micros()).text);
    json_close_map(json);
    json_close_list(json);
    json_close_map(json);
    writer_send(&s->writer, json,
                (struct write){&s->writer.binds, "PATCH", BODY_STRATEGIC_PATCH, on_reply, e});
}

static void send_delete(struct scheduler *s, struct pending_eviction *e, const struct pod *victim)
{
    json_writer *json = writer_begin(&s->writer, &victim->object, "");
    json_open_map(json, "preconditions");
    json_text(json, "uid", e->uid);
    json_close_map(json);
    writer_send(&s->writer, json,
                (struct write){&s->writer.binds, "DELETE", BODY_JSON, on_reply, e});
}

static bool is_wanted(const struct scheduler *s, const struct pending_eviction *e)
{
    const struct queued_pod *queued = scheduling_queue_find(s->queue, e->preemptor);
    /* A batch cycle may also evict on nodes other than the nominated one. */
    const struct pod *pod =
        queued && queued->pod->object.uid == e->preemptor_uid ? queued->pod : NULL;
    return e->is_unconditional ||
           (pod && !pod->live.is_assumed && pod->live.held_node &&
            (pod->live.held_node == e->node || pod->live.is_in_pending_queue));
}

void evict_step(struct scheduler *s)
{
    for (struct heap_entry *due; (due = timer_heap_due(&s->evictions, s->queue->loop)) &&
                                 channel_has_free_slot(&s->writer.binds);) {
        struct pending_eviction *e = CONTAINER_OF(due, struct pending_eviction, entry);
        const struct pod *victim = victim_of(e);
        heap_remove(due);
        if (victim && victim->live.is_assumed) /* wait, since it may turn out not to be bound */
            schedule_eviction(e, unconfirmed_bind_seconds);
        else if (victim && victim->node && !victim->object.terminating && is_wanted(s, e))
            (e->has_disruption_target ? send_delete : send_disruption_target)(s, e, victim);
        else
            cancel(e);
    }
}

void evict_pod(struct scheduler *s, struct pod *victim, const struct pod *preemptor,
               bool is_unconditional)
{
    live_cache_set_evicting(&s->informers->cache, victim, true);
    struct pending_eviction *e = must(malloc(sizeof *e));
    *e = (struct pending_eviction){victim->object.key,
                                   victim->object.uid,
                                   preemptor ? preemptor->object.key : NULL,
                                   preemptor ? preemptor->object.uid : NULL,
                                   (preemptor ? preemptor : victim)->spec->scheduler,
                                   victim->node,
                                   s,
                                   .is_unconditional = is_unconditional};
    must_have_memory(map_put(&s->all_evictions, e, e));
    schedule_eviction(e, 0);
}

/* Returns whether a victim is only assumed, and so must not be deleted. Such a victim is reset if
 * it has long been waiting for volumes or devices; otherwise the preemptor backs off until the
 * victim's bind is settled. */
static bool wait_for_assumed(struct scheduler *s, struct queued_pod *queued)
{
    EACH_IN (i, &s->decision.victims) {
        const struct pod *victim = kube_pod_of_task(s->kube, s->decision.victims.at[i]);
        if (!victim->live.is_assumed)
            continue;
        struct queued_pod *lower = scheduling_queue_find(s->queue, victim->object.key);
        if (lower->step == STEP_BIND_VOLUMES ||
            (lower->step == STEP_BIND_DEVICES && lower->device_wait != WAITS_FOR_WRITES))
            scheduling_queue_reset(s->queue, lower, NULL);
        else
            scheduling_queue_back_off(s->queue, queued, unconfirmed_bind_seconds);
        return true;
    }
    return false;
}

void evict_for_preemptor(struct scheduler *s, struct queued_pod *queued)
{
    struct cluster *cluster = s->kube->cluster;
    struct pod *pod = queued->pod;
    if (wait_for_assumed(s, queued))
        return;
    live_cache_nominate(&s->informers->cache, pod, kube_node_name(s->kube, s->decision.node));
    size_t victim_count = 0;
    EACH_IN (i, &s->decision.victims) {
        task_id victim = s->decision.victims.at[i];
        if (!task_at(cluster, victim)->terminating) {
            /* Count the disruption now, or the next preemption would use it before the PDB's status
             * changes. */
            must_succeed(victim_spend_budgets(cluster, victim, 1));
            evict_pod(s, kube_pod_of_task(s->kube, victim), pod, false);
            victim_count++;
        }
    }
    if (victim_count)
        histogram_add(&s->victim_counts, (double)victim_count);
    for (task_id lower; (lower = preempt_displaced_holder(cluster, pod->engine.task,
                                                          s->decision.node)) != NO_TASK;)
        scheduling_queue_reset(
            s->queue, scheduling_queue_find(s->queue, task_at(cluster, lower)->name), NULL);
    scheduling_queue_add_unschedulable(s->queue, queued);
}

void evict_cancel_all(struct scheduler *s)
{
    for (size_t i = s->evictions.count; i--;)
        cancel(CONTAINER_OF(s->evictions.at[i], struct pending_eviction, entry));
}

void evict_mark(const struct scheduler *s)
{
    const struct pending_eviction *e;
    for (size_t cursor = 0; (e = map_next_pointer(&s->all_evictions, &cursor));) {
        const char *atoms[] = {e->key, e->uid, e->preemptor, e->preemptor_uid, e->scheduler_name,
                               e->node};
        for (size_t i = 0; i < COUNT_OF(atoms); i++)
            atom_mark(atoms[i]);
    }
}
