#include "kube/scheduler/scheduling_queue.h"

#include "base/output/log.h"
#include "kube/scheduler/timer_heap.h"

/* The index of the pod's scheduler among ours; SIZE_MAX if it is not ours to place. */
static size_t name_of(const struct scheduling_queue *queue, const struct pod *pod)
{
    if ((pod->node && !pod->is_assumed) || pod->finished || pod->object.terminating)
        return SIZE_MAX;
    EACH (i, queue->scheduler_names)
        if (queue->scheduler_names[i] == pod->spec->scheduler)
            return i;
    return SIZE_MAX;
}

static bool is_gated(const struct scheduling_queue *queue, const struct pod *pod)
{
    return pod && name_of(queue, pod) != SIZE_MAX && pod->spec->gates;
}

void backlog_add_ready(struct scheduling_queue *queue, struct queued_pod *queued)
{
    heap_remove(&queued->entry);
    bool is_under_way = queued->step == STEP_CONFIRM_BIND || queued->step == STEP_BIND;
    int64_t rank = is_under_way ? INT64_MIN : -queued->pod->spec->priority;
    must_hold(heap_add(&queue->active, &queued->entry, rank, queued->order));
}

void scheduling_queue_take(struct scheduling_queue *queue, struct queued_pod *queued)
{
    heap_remove(&queued->entry);
    lots_leave(queue, queued);
}

void scheduling_queue_activate(struct scheduling_queue *queue, struct queued_pod *queued)
{
    scheduling_queue_take(queue, queued);
    backlog_add_ready(queue, queued);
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
    if (queued->pod->is_assumed)
        LOG(LEVEL_DEBUG, "gave up a node", "pod", queued->pod->object.key, "node",
            queued->pod->node);
    live_cache_reset_pod(queue->cache, queued->pod, node);
    queued->step = STEP_SCHEDULE;
    queued->epoch = ++queue->serial;
    scheduling_queue_activate(queue, queued);
}

static struct queued_pod *open_ticket(struct scheduling_queue *queue, struct pod *pod)
{
    struct queued_pod *queued = must(calloc(1, sizeof *queued));
    queued->epoch = ++queue->serial;
    queued->order = (uint64_t)pod->object.created << 32 | (uint32_t)queue->serial;
    queued->scheduler_index = name_of(queue, pod);
    queued->queued_at = queue->loop->now;
    queued->event_condition = pod->unscheduled_condition;
    queued->pod = pod;
    live_cache_mark_ours(pod);
    must_hold(map_put(&queue->pods, pod->object.key, queued));
    backlog_add_ready(queue, queued);
    return queued;
}

static void free_ticket(struct scheduling_queue *queue, struct queued_pod *queued)
{
    scheduling_queue_take(queue, queued);
    heap_remove(&queued->status_entry);
    vec_free(&queued->volume_writes);
    free(queued);
}

static bool is_judged_alike(const struct pod *a, const struct pod *b)
{
    return a->spec == b->spec && a->labels == b->labels && a->object.owner == b->object.owner &&
           a->object.annotations == b->object.annotations;
}

struct queued_pod *scheduling_queue_pod_changes(struct scheduling_queue *queue, struct pod *old,
                                                struct pod *fresh)
{
    struct queued_pod *queued = old ? scheduling_queue_find(queue, old->object.key) : NULL;
    queue->gated_count += (size_t)is_gated(queue, fresh) - (size_t)is_gated(queue, old);
    bool waits = fresh && name_of(queue, fresh) != SIZE_MAX && !fresh->spec->gates;
    if (!old || !queued)
        return waits ? open_ticket(queue, fresh) : NULL;
    if (!waits) {
        map_remove(&queue->pods, MAP_KEY(old->object.key));
        free_ticket(queue, queued);
        if (fresh) {
            fresh->is_adopted = fresh->is_in_pending_queue = false;
            fresh->held_node = NULL;
        }
        return NULL;
    }
    queued->pod = fresh;
    queued->epoch = ++queue->serial;
    /* A bind names the version that it is for, so none that is on its way can succeed now. */
    if (old->is_assumed) /* later decisions counted on it there */
        fresh->held_node = old->node;
    if (old->is_assumed || !is_judged_alike(old, fresh)) {
        queued->step = STEP_SCHEDULE;
        scheduling_queue_activate(queue, queued);
    }
    return queued;
}

void scheduling_queue_pod_refreshed(struct scheduling_queue *queue, const struct pod *pod)
{
    struct queued_pod *queued = scheduling_queue_find(queue, pod->object.key);
    if (lots_is_misplaced(queued) || pod->is_in_pending_queue ||
        (queued->step == STEP_BIND_VOLUMES && queued->entry.heap == &queue->backoff))
        scheduling_queue_activate(queue, queued);
}

void scheduling_queue_step(struct scheduling_queue *queue)
{
    for (struct heap_entry *due; (due = timer_heap_due(&queue->backoff, queue->loop));)
        backlog_add_ready(queue, CONTAINER_OF(due, struct queued_pod, entry));
    lots_review(queue);
}

void scheduling_queue_mark(const struct scheduling_queue *queue)
{
    atom_mark(queue->scheduler_names);
    EACH_QUEUED_POD (queued, queue) {
        atom_mark(queued->bind_error);
        atom_mark(queued->condition);
        atom_mark(queued->event_condition);
        EACH_IN (i, &queued->volume_writes)
            atom_mark(queued->volume_writes.at[i].key);
    }
    lots_mark(queue);
}

void scheduling_queue_free(struct scheduling_queue *queue)
{
    EACH_QUEUED_POD (queued, queue)
        free_ticket(queue, queued);
    map_free(&queue->pods);
    map_free(&queue->groups);
    vec_free(&queue->active);
    vec_free(&queue->backoff);
    vec_free(&queue->rechecks);
}
