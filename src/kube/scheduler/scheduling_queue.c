/* Implements the scheduling queue with heaps: one of active pods, one of pods in backoff, and one
 * for each group of unschedulable pods. */
#include "kube/scheduler/scheduling_queue.h"

#include "base/output/log.h"
#include "kube/scheduler/timer_heap.h"
#include "kube/translate/message.h"
#include "sched/preempt/requeue_hint.h"

#include <math.h>

/* Rechecking unschedulable groups uses at most 10% of the loop's time, in slices of 20 ms. */
static const double max_recheck_time_fraction = 0.1, max_recheck_seconds = 0.02;

/* What the pods of one group have in common. */
struct unschedulable_key {
    const struct translation *translation;
    label_list labels;
    const char *nominated_pod; /* the key of a nominated pod, which gets a group of its own */
};
ATOM_LAYOUT(struct unschedulable_key, LINKS(translation, labels, nominated_pod));

/* Unschedulable pods that schedule alike. A group is freed when it has no pods and no retry pod. */
struct unschedulable_group {
    const struct unschedulable_key *key;
    struct heap pods;
    struct queued_pod *retry_pod;
    struct heap_entry recheck; /* ranked by the cache's generation at the last check */
    struct requeue_hint requeue_hint;
    const struct pod_condition *explanation;
    uint64_t explained_at; /* the cache's generation */
};

/* Returns the index of the pod's scheduler name, or SIZE_MAX if the pod is not ours to schedule. */
static size_t scheduler_index_of(const struct scheduling_queue *queue, const struct pod *pod)
{
    if ((pod->node && !pod->live.is_assumed) || pod->finished || pod->object.terminating)
        return SIZE_MAX;
    EACH (i, queue->scheduler_names)
        if (queue->scheduler_names[i] == pod->spec->scheduler)
            return i;
    return SIZE_MAX;
}

static bool is_gated(const struct scheduling_queue *queue, const struct pod *pod)
{
    return pod && scheduler_index_of(queue, pod) != SIZE_MAX && pod->spec->gates;
}

/* Adds the pod to the active heap. Pods that are being bound come first, and then higher
 * priorities. */
static void add_to_active(struct scheduling_queue *queue, struct queued_pod *queued)
{
    heap_remove(&queued->entry);
    bool is_binding = queued->step == STEP_CONFIRM_BIND || queued->step == STEP_BIND ||
                      queued->step == STEP_BIND_DEVICES;
    int64_t rank = is_binding ? INT64_MIN : -queued->pod->spec->priority;
    must_have_memory(heap_add(&queue->active, &queued->entry, rank, queued->order));
}

static struct queued_pod *first_pod(const struct unschedulable_group *group)
{
    return CONTAINER_OF(heap_first(&group->pods), struct queued_pod, entry);
}

static void activate_retry_pod(struct scheduling_queue *queue, struct unschedulable_group *group)
{
    heap_remove(&group->recheck);
    group->retry_pod = first_pod(group);
    add_to_active(queue, group->retry_pod);
}

static void note_rechecked(struct scheduling_queue *queue, struct unschedulable_group *group)
{
    heap_remove(&group->recheck);
    must_have_memory(heap_add(&queue->rechecks, &group->recheck, (int64_t)queue->cache->generation,
                              ++queue->serial));
}

/* Takes the pod out of its group, if it has one. When a retry pod leaves, the next pod is tried. */
static void leave_group(struct scheduling_queue *queue, struct queued_pod *queued)
{
    struct unschedulable_group *group = queued->group;
    if (!group)
        return;
    queued->group = NULL;
    queue->unschedulable_count--;
    if (group->retry_pod == queued && group->pods.count) {
        activate_retry_pod(queue, group);
    } else if (!group->pods.count && (!group->retry_pod || group->retry_pod == queued)) {
        map_remove(&queue->groups, MAP_KEY(group->key));
        heap_remove(&group->recheck);
        vec_free(&group->pods);
        free(group);
    }
}

static bool is_in_wrong_group(const struct queued_pod *queued)
{
    return queued->group && queued->group->key->translation != queued->pod->engine.translation;
}

void scheduling_queue_add_unschedulable(struct scheduling_queue *queue, struct queued_pod *queued)
{
    struct kube *kube = queue->cache->kube;
    const struct pod *pod = queued->pod;
    const struct unschedulable_key *key =
        ATOM(kube->atoms, struct unschedulable_key, pod->engine.translation, pod->labels,
             pod->live.held_node ? pod->object.key : NULL);
    heap_remove(&queued->entry);
    if (queued->group && queued->group->key != key)
        leave_group(queue, queued);
    struct map_slot *slot = must_slot(&queue->groups, key);
    struct unschedulable_group *group = slot->pointer =
        slot->pointer ? slot->pointer : must(calloc(1, sizeof *group));
    group->key = key;
    queue->unschedulable_count += !queued->group;
    queued->group = group;
    must_have_memory(heap_add(&group->pods, &queued->entry, 0, queued->order));
    if (group->retry_pod == queued)
        group->retry_pod = NULL;
    if (group->retry_pod)
        return;
    must_succeed(requeue_hint_begin(&group->requeue_hint, kube->cluster, pod->engine.task));
    note_rechecked(queue, group);
}

static bool needs_recheck(const struct scheduling_queue *queue, const struct heap_entry *recheck)
{
    return recheck && recheck->heap && (uint64_t)recheck->rank != queue->cache->generation;
}

static void recheck(struct scheduling_queue *queue, struct unschedulable_group *group)
{
    bool helped;
    must_succeed(requeue_hint_check(&group->requeue_hint, queue->cache->kube->cluster,
                                    first_pod(group)->pod->engine.task, &helped));
    if (helped)
        activate_retry_pod(queue, group);
    else
        note_rechecked(queue, group);
}

static void recheck_groups(struct scheduling_queue *queue)
{
    if (!needs_recheck(queue, heap_first(&queue->rechecks)))
        return;
    double began = loop_clock(), now = began;
    double credit =
        fmin(queue->recheck_credit + (now - queue->credited_at) * max_recheck_time_fraction,
             max_recheck_seconds);
    while (now - began < credit && needs_recheck(queue, heap_first(&queue->rechecks))) {
        recheck(queue,
                CONTAINER_OF(heap_first(&queue->rechecks), struct unschedulable_group, recheck));
        now = loop_clock();
    }
    queue->recheck_credit = credit - (now - began);
    queue->credited_at = now;
    if (needs_recheck(queue, heap_first(&queue->rechecks)))
        loop_wake_by(queue->loop,
                     now + (0.001 - queue->recheck_credit) / max_recheck_time_fraction);
}

const char *reason_for_refusal(const char *message)
{
    return message_has_plugin_error(message) || message_has_undecided_node(message)
               ? "SchedulerError"
               : "Unschedulable";
}

const struct pod_condition *scheduling_queue_explain(struct scheduling_queue *queue,
                                                     const struct queued_pod *queued)
{
    struct kube *kube = queue->cache->kube;
    struct unschedulable_group *group = queued->group;
    if (needs_recheck(queue, &group->recheck))
        recheck(queue, group);
    if (group->retry_pod)
        return NULL;
    if (!group->explanation || group->explained_at != queue->cache->generation) {
        const char *message =
            message_unschedulable(kube, queued->pod, queued->pod->live.held_node != NULL).message;
        const char *reason = reason_for_refusal(message);
        group->explanation =
            ATOM(kube->atoms, struct pod_condition, atom_text(kube->atoms, reason), message);
        group->explained_at = queue->cache->generation;
    }
    return group->explanation;
}

static void mark_groups(const struct scheduling_queue *queue)
{
    const struct unschedulable_group *group;
    for (size_t cursor = 0; (group = map_next_pointer(&queue->groups, &cursor));) {
        atom_mark(group->key);
        atom_mark(group->explanation);
    }
}

void scheduling_queue_take(struct scheduling_queue *queue, struct queued_pod *queued)
{
    heap_remove(&queued->entry);
    leave_group(queue, queued);
    queued->awaits_claims = false;
}

void scheduling_queue_await_claims(struct scheduling_queue *queue, struct queued_pod *queued)
{
    scheduling_queue_take(queue, queued);
    queued->awaits_claims = true;
}

void scheduling_queue_activate(struct scheduling_queue *queue, struct queued_pod *queued)
{
    scheduling_queue_take(queue, queued);
    add_to_active(queue, queued);
}

void scheduling_queue_back_off(struct scheduling_queue *queue, struct queued_pod *queued,
                               double seconds)
{
    scheduling_queue_take(queue, queued);
    timer_heap_put(&queue->backoff, &queued->entry, queue->loop->now + seconds, queued->order);
    loop_wake_by(queue->loop, queue->loop->now + seconds);
}

void scheduling_queue_reset(struct scheduling_queue *queue, struct queued_pod *queued,
                            const char *node)
{
    if (queued->pod->live.is_assumed)
        LOG(LEVEL_DEBUG, "gave up a node", "pod", queued->pod->object.key, "node",
            queued->pod->node);
    live_cache_reset_pod(queue->cache, queued->pod, node);
    queued->step = STEP_SCHEDULE;
    queued->epoch = ++queue->serial;
    scheduling_queue_activate(queue, queued);
}

static struct queued_pod *add_pod(struct scheduling_queue *queue, struct pod *pod)
{
    struct queued_pod *queued = must(calloc(1, sizeof *queued));
    queued->epoch = ++queue->serial;
    queued->order = (uint64_t)pod->object.created << 32 | (uint32_t)queue->serial;
    queued->scheduler_index = scheduler_index_of(queue, pod);
    queued->queued_at = queue->loop->now;
    queued->event_condition = pod->unscheduled_condition;
    queued->pod = pod;
    live_cache_mark_ours(pod);
    must_have_memory(map_put(&queue->pods, pod->object.key, queued));
    add_to_active(queue, queued);
    return queued;
}

static void free_queued_pod(struct scheduling_queue *queue, struct queued_pod *queued)
{
    scheduling_queue_take(queue, queued);
    heap_remove(&queued->status_entry);
    vec_free(&queued->volume_writes);
    free(queued);
}

static bool schedule_alike(const struct pod *a, const struct pod *b)
{
    return a->spec == b->spec && a->labels == b->labels && a->object.owner == b->object.owner &&
           a->object.annotations == b->object.annotations &&
           a->generated_claims == b->generated_claims;
}

struct queued_pod *scheduling_queue_pod_changes(struct scheduling_queue *queue, struct pod *old,
                                                struct pod *fresh)
{
    struct queued_pod *queued = old ? scheduling_queue_find(queue, old->object.key) : NULL;
    queue->gated_count += (size_t)is_gated(queue, fresh) - (size_t)is_gated(queue, old);
    bool is_pending = fresh && scheduler_index_of(queue, fresh) != SIZE_MAX && !fresh->spec->gates;
    if (!old || !queued)
        return is_pending ? add_pod(queue, fresh) : NULL;
    if (!is_pending) {
        map_remove(&queue->pods, MAP_KEY(old->object.key));
        free_queued_pod(queue, queued);
        if (fresh) {
            fresh->live.is_ours = fresh->live.is_in_pending_queue = false;
            fresh->live.held_node = NULL;
        }
        return NULL;
    }
    queued->pod = fresh;
    queued->epoch = ++queue->serial;
    /* A bind names the pod's resourceVersion, so none that is in flight can succeed now. */
    if (old->live.is_assumed) /* later decisions counted on the pod being on that node */
        fresh->live.held_node = old->node;
    if (old->live.is_assumed || !schedule_alike(old, fresh)) {
        queued->step = STEP_SCHEDULE;
        scheduling_queue_activate(queue, queued);
    }
    return queued;
}

void scheduling_queue_pod_refreshed(struct scheduling_queue *queue, const struct pod *pod)
{
    struct queued_pod *queued = scheduling_queue_find(queue, pod->object.key);
    bool is_polling = (queued->step == STEP_BIND_VOLUMES || queued->step == STEP_BIND_DEVICES) &&
                      queued->entry.heap == &queue->backoff;
    if (is_in_wrong_group(queued) || pod->live.is_in_pending_queue || is_polling ||
        queued->awaits_claims)
        scheduling_queue_activate(queue, queued);
}

void scheduling_queue_step(struct scheduling_queue *queue)
{
    for (struct heap_entry *due; (due = timer_heap_due(&queue->backoff, queue->loop));)
        add_to_active(queue, CONTAINER_OF(due, struct queued_pod, entry));
    recheck_groups(queue);
}

void scheduling_queue_mark(const struct scheduling_queue *queue)
{
    atom_mark(queue->scheduler_names);
    EACH_QUEUED_POD (queued, queue) {
        atom_mark(queued->bind_error);
        atom_mark(queued->claim_refusal);
        atom_mark(queued->condition);
        atom_mark(queued->event_condition);
        EACH_IN (i, &queued->volume_writes)
            atom_mark(queued->volume_writes.at[i].key);
    }
    mark_groups(queue);
}

void scheduling_queue_free(struct scheduling_queue *queue)
{
    EACH_QUEUED_POD (queued, queue)
        free_queued_pod(queue, queued);
    map_free(&queue->pods);
    map_free(&queue->groups);
    vec_free(&queue->active);
    vec_free(&queue->backoff);
    vec_free(&queue->rechecks);
}
