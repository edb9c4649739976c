/* Where tickets are parked. A lot lives while it has a ticket or a scout. */
#include "kube/scheduler/backlog.h"

#include "kube/translate/message.h"
#include "sched/preempt/vigil.h"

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

static void send_scout(struct backlog *backlog, struct lot *lot)
{
    heap_remove(&lot->review);
    lot->scout = first_of(lot);
    backlog_add_ready(backlog, lot->scout);
}

static void note_reviewed(struct backlog *backlog, struct lot *lot)
{
    heap_remove(&lot->review);
    must_hold(heap_add(&backlog->reviews, &lot->review, (int64_t)backlog->follower->changes,
                       ++backlog->serial));
}

void lots_leave(struct backlog *backlog, struct ticket *ticket)
{
    struct lot *lot = ticket->lot;
    if (!lot)
        return;
    ticket->lot = NULL;
    backlog->parked--;
    if (lot->scout == ticket && lot->tickets.count) {
        send_scout(backlog, lot);
    } else if (!lot->tickets.count && (!lot->scout || lot->scout == ticket)) {
        map_remove(&backlog->lots, MAP_KEY(lot->key));
        heap_remove(&lot->review);
        vec_free(&lot->tickets);
        free(lot);
    }
}

bool lots_is_misplaced(const struct ticket *ticket)
{
    return ticket->lot && ticket->lot->key->translation != ticket->pod->translation;
}

void backlog_park(struct backlog *backlog, struct ticket *ticket)
{
    struct kube *kube = backlog->follower->kube;
    const struct pod *pod = ticket->pod;
    const struct lot_key *key = ATOM(kube->atoms, struct lot_key, pod->translation, pod->labels,
                                     pod->held_node ? pod->object.key : NULL);
    heap_remove(&ticket->turn);
    if (ticket->lot && ticket->lot->key != key)
        lots_leave(backlog, ticket);
    struct map_slot *slot = must_slot(&backlog->lots, key);
    struct lot *lot = slot->pointer = slot->pointer ? slot->pointer : must(calloc(1, sizeof *lot));
    lot->key = key;
    backlog->parked += !ticket->lot;
    ticket->lot = lot;
    must_hold(heap_add(&lot->tickets, &ticket->turn, 0, ticket->order));
    if (lot->scout == ticket)
        lot->scout = NULL;
    if (lot->scout)
        return;
    must_succeed(vigil_begin(&lot->vigil, kube->cluster, pod->task));
    note_reviewed(backlog, lot);
}

static bool is_unseen(const struct backlog *backlog, const struct heap_entry *review)
{
    return review && review->heap && (uint64_t)review->rank != backlog->follower->changes;
}

static void review(struct backlog *backlog, struct lot *lot)
{
    bool helped;
    must_succeed(vigil_check(&lot->vigil, backlog->follower->kube->cluster,
                             first_of(lot)->pod->task, &helped));
    if (helped)
        send_scout(backlog, lot);
    else
        note_reviewed(backlog, lot);
}

void lots_review(struct backlog *backlog)
{
    if (!is_unseen(backlog, heap_first(&backlog->reviews)))
        return;
    double began = loop_clock(), now = began;
    double credit = fmin(backlog->review_credit + (now - backlog->credited_at) * review_share,
                         longest_review_seconds);
    while (now - began < credit && is_unseen(backlog, heap_first(&backlog->reviews))) {
        review(backlog, OWNER_OF(heap_first(&backlog->reviews), struct lot, review));
        now = loop_clock();
    }
    backlog->review_credit = credit - (now - began);
    backlog->credited_at = now;
    if (is_unseen(backlog, heap_first(&backlog->reviews)))
        loop_wake_by(backlog->loop, now + (0.001 - backlog->review_credit) / review_share);
}

const struct pod_condition *backlog_explain(struct backlog *backlog, const struct ticket *ticket)
{
    struct kube *kube = backlog->follower->kube;
    struct lot *lot = ticket->lot;
    if (is_unseen(backlog, &lot->review))
        review(backlog, lot);
    if (lot->scout)
        return NULL;
    if (!lot->explanation || lot->explained_at != backlog->follower->changes) {
        const char *message =
            message_refusal(kube, ticket->pod, ticket->pod->held_node != NULL).message;
        lot->explanation = ATOM(kube->atoms, struct pod_condition,
                                atom_text(kube->atoms, "Unschedulable"), message);
        lot->explained_at = backlog->follower->changes;
    }
    return lot->explanation;
}

void lots_mark(const struct backlog *backlog)
{
    const struct lot *lot;
    for (size_t cursor = 0; (lot = map_next_pointer(&backlog->lots, &cursor));) {
        atom_mark(lot->key);
        atom_mark(lot->explanation);
    }
}
