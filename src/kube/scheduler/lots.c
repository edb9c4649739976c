/* Where tickets are parked. A lot lives while it has a ticket or a scout. */
#include "kube/scheduler/scheduling_queue.h"

#include "kube/translate/message.h"
#include "sched/preempt/requeue_hint.h"

#include <math.h>

/* However many lots there are and however busy the cluster, reviews get a tenth of the time. */
static const double review_share = 0.1, longest_review_seconds = 0.02;

/* An atom. */
struct lot_key {
    const struct translation *translation;
    label_list labels;
    const char *holder; /* a pod that holds a node is like no other */
};
ATOM_LAYOUT(struct lot_key, LINKS(translation, labels, holder));

struct lot {
    const struct lot_key *key;
    struct heap tickets;
    struct queued_pod *scout;
    struct heap_entry review; /* its rank is the follower's `generation` as of the vigil */
    struct requeue_hint requeue_hint;
    const struct pod_condition *explanation;
    uint64_t explained_at; /* the same */
};

static struct queued_pod *first_of(const struct lot *lot)
{
    return CONTAINER_OF(heap_first(&lot->tickets), struct queued_pod, entry);
}

static void send_scout(struct scheduling_queue *queue, struct lot *lot)
{
    heap_remove(&lot->review);
    lot->scout = first_of(lot);
    backlog_add_ready(queue, lot->scout);
}

static void note_reviewed(struct scheduling_queue *queue, struct lot *lot)
{
    heap_remove(&lot->review);
    must_hold(heap_add(&queue->rechecks, &lot->review, (int64_t)queue->cache->generation,
                       ++queue->serial));
}

void lots_leave(struct scheduling_queue *queue, struct queued_pod *queued)
{
    struct lot *lot = queued->group;
    if (!lot)
        return;
    queued->group = NULL;
    queue->unschedulable_count--;
    if (lot->scout == queued && lot->tickets.count) {
        send_scout(queue, lot);
    } else if (!lot->tickets.count && (!lot->scout || lot->scout == queued)) {
        map_remove(&queue->groups, MAP_KEY(lot->key));
        heap_remove(&lot->review);
        vec_free(&lot->tickets);
        free(lot);
    }
}

bool lots_is_misplaced(const struct queued_pod *queued)
{
    return queued->group && queued->group->key->translation != queued->pod->translation;
}

void scheduling_queue_add_unschedulable(struct scheduling_queue *queue, struct queued_pod *queued)
{
    struct kube *kube = queue->cache->kube;
    const struct pod *pod = queued->pod;
    const struct lot_key *key = ATOM(kube->atoms, struct lot_key, pod->translation, pod->labels,
                                     pod->held_node ? pod->object.key : NULL);
    heap_remove(&queued->entry);
    if (queued->group && queued->group->key != key)
        lots_leave(queue, queued);
    struct map_slot *slot = must_slot(&queue->groups, key);
    struct lot *lot = slot->pointer = slot->pointer ? slot->pointer : must(calloc(1, sizeof *lot));
    lot->key = key;
    queue->unschedulable_count += !queued->group;
    queued->group = lot;
    must_hold(heap_add(&lot->tickets, &queued->entry, 0, queued->order));
    if (lot->scout == queued)
        lot->scout = NULL;
    if (lot->scout)
        return;
    must_succeed(requeue_hint_begin(&lot->requeue_hint, kube->cluster, pod->task));
    note_reviewed(queue, lot);
}

static bool is_unseen(const struct scheduling_queue *queue, const struct heap_entry *review)
{
    return review && review->heap && (uint64_t)review->rank != queue->cache->generation;
}

static void review(struct scheduling_queue *queue, struct lot *lot)
{
    bool helped;
    must_succeed(requeue_hint_check(&lot->requeue_hint, queue->cache->kube->cluster,
                                    first_of(lot)->pod->task, &helped));
    if (helped)
        send_scout(queue, lot);
    else
        note_reviewed(queue, lot);
}

void lots_review(struct scheduling_queue *queue)
{
    if (!is_unseen(queue, heap_first(&queue->rechecks)))
        return;
    double began = loop_clock(), now = began;
    double credit = fmin(queue->recheck_credit + (now - queue->credited_at) * review_share,
                         longest_review_seconds);
    while (now - began < credit && is_unseen(queue, heap_first(&queue->rechecks))) {
        review(queue, CONTAINER_OF(heap_first(&queue->rechecks), struct lot, review));
        now = loop_clock();
    }
    queue->recheck_credit = credit - (now - began);
    queue->credited_at = now;
    if (is_unseen(queue, heap_first(&queue->rechecks)))
        loop_wake_by(queue->loop, now + (0.001 - queue->recheck_credit) / review_share);
}

const struct pod_condition *scheduling_queue_explain(struct scheduling_queue *queue,
                                                     const struct queued_pod *queued)
{
    struct kube *kube = queue->cache->kube;
    struct lot *lot = queued->group;
    if (is_unseen(queue, &lot->review))
        review(queue, lot);
    if (lot->scout)
        return NULL;
    if (!lot->explanation || lot->explained_at != queue->cache->generation) {
        const char *message =
            message_unschedulable(kube, queued->pod, queued->pod->held_node != NULL).message;
        lot->explanation = ATOM(kube->atoms, struct pod_condition,
                                atom_text(kube->atoms, "Unschedulable"), message);
        lot->explained_at = queue->cache->generation;
    }
    return lot->explanation;
}

void lots_mark(const struct scheduling_queue *queue)
{
    const struct lot *lot;
    for (size_t cursor = 0; (lot = map_next_pointer(&queue->groups, &cursor));) {
        atom_mark(lot->key);
        atom_mark(lot->explanation);
    }
}
