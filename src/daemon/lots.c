/* Where tickets are parked. A lot lives while it has a ticket or a scout. */
#include "daemon/queue.h"

#include "kube/message.h"
#include "share/vigil.h"

#include <math.h>

/* However many lots there are and however busy the cluster, reviews get a tenth of the time. */
static const double review_share = 0.1, longest_review_seconds = 0.02;

/* An atom. */
struct lot_key {
    const struct translation *translation;
    label_list labels;
    const char *holder; /* a pod that holds a node is like no other */
};

struct lot {
    const struct lot_key *key;
    struct heap tickets;
    struct ticket *scout;
    struct heap_entry review; /* its rank is the follower's `changes` as of the vigil */
    struct vigil vigil;
    const struct pod_condition *explanation;
    uint64_t explained_at; /* the same */
};

static struct ticket *first_of(const struct lot *lot)
{
    return OWNER_OF(heap_first(&lot->tickets), struct ticket, turn);
}

static void send_scout(struct queue *queue, struct lot *lot)
{
    heap_remove(&lot->review);
    lot->scout = first_of(lot);
    queue_add_ready(queue, lot->scout);
}

static void note_reviewed(struct queue *queue, struct lot *lot)
{
    heap_remove(&lot->review);
    must_hold(heap_add(&queue->reviews, &lot->review, (int64_t)queue->follower->changes,
                       ++queue->serial));
}

void lots_leave(struct queue *queue, struct ticket *ticket)
{
    struct lot *lot = ticket->lot;
    if (!lot)
        return;
    ticket->lot = NULL;
    queue->parked--;
    if (lot->scout == ticket && lot->tickets.count) {
        send_scout(queue, lot);
    } else if (!lot->tickets.count && (!lot->scout || lot->scout == ticket)) {
        map_remove(&queue->lots, MAP_KEY(lot->key));
        heap_remove(&lot->review);
        vec_free(&lot->tickets);
        free(lot);
    }
}

bool lots_is_misplaced(const struct ticket *ticket)
{
    return ticket->lot && ticket->lot->key->translation != ticket->pod->translation;
}

void queue_park(struct queue *queue, struct ticket *ticket)
{
    struct kube *kube = queue->follower->kube;
    const struct pod *pod = ticket->pod;
    const struct lot_key *key = ATOM(kube->atoms, 3, struct lot_key, pod->translation, pod->labels,
                                     pod->held_node ? pod->object.key : NULL);
    heap_remove(&ticket->turn);
    if (ticket->lot && ticket->lot->key != key)
        lots_leave(queue, ticket);
    struct map_slot *slot = must_slot(&queue->lots, key);
    struct lot *lot = slot->pointer = slot->pointer ? slot->pointer : must(calloc(1, sizeof *lot));
    lot->key = key;
    queue->parked += !ticket->lot;
    ticket->lot = lot;
    must_hold(heap_add(&lot->tickets, &ticket->turn, 0, ticket->order));
    if (lot->scout == ticket)
        lot->scout = NULL;
    if (lot->scout)
        return;
    must_succeed(vigil_begin(&lot->vigil, kube->cluster, pod->task));
    note_reviewed(queue, lot);
}

static bool is_unseen(const struct queue *queue, const struct heap_entry *review)
{
    return review && review->heap && (uint64_t)review->rank != queue->follower->changes;
}

static void review(struct queue *queue, struct lot *lot)
{
    bool helped;
    must_succeed(vigil_check(&lot->vigil, queue->follower->kube->cluster, first_of(lot)->pod->task,
                             &helped));
    if (helped)
        send_scout(queue, lot);
    else
        note_reviewed(queue, lot);
}

void lots_review(struct queue *queue)
{
    if (!is_unseen(queue, heap_first(&queue->reviews)))
        return;
    double began = loop_clock(), now = began;
    double credit = fmin(queue->review_credit + (now - queue->credited_at) * review_share,
                         longest_review_seconds);
    while (now - began < credit && is_unseen(queue, heap_first(&queue->reviews))) {
        review(queue, OWNER_OF(heap_first(&queue->reviews), struct lot, review));
        now = loop_clock();
    }
    queue->review_credit = credit - (now - began);
    queue->credited_at = now;
    if (is_unseen(queue, heap_first(&queue->reviews)))
        loop_wake_by(queue->loop, now + (0.001 - queue->review_credit) / review_share);
}

const struct pod_condition *queue_explain(struct queue *queue, const struct ticket *ticket)
{
    struct kube *kube = queue->follower->kube;
    struct lot *lot = ticket->lot;
    if (is_unseen(queue, &lot->review))
        review(queue, lot);
    if (lot->scout)
        return NULL;
    if (!lot->explanation || lot->explained_at != queue->follower->changes) {
        const char *message =
            message_refusal(kube, ticket->pod, ticket->pod->held_node != NULL).message;
        lot->explanation = ATOM(kube->atoms, 2, struct pod_condition,
                                atom_text(kube->atoms, "Unschedulable"), message);
        lot->explained_at = queue->follower->changes;
    }
    return lot->explanation;
}

void lots_mark(const struct queue *queue)
{
    const struct lot *lot;
    for (size_t cursor = 0; (lot = map_next_pointer(&queue->lots, &cursor));) {
        atom_mark(lot->key);
        atom_mark(lot->explanation);
    }
}
