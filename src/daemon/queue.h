/* A ticket for each pod that waits for us, and whose turn is next.
 *
 *   ready -> taken (a request is on its way) -> closed (the pod is bound or gone)
 *         -> resting (until a time)          -> ready
 *         -> parked (until a change helps)   -> ready
 *
 * Pods that the rules cannot tell apart are parked in one lot, under one vigil. When that sees a
 * chance, the lot sends its first ticket as a scout; each scout that gets somewhere sends the next.
 * So room for one pod costs two attempts, however many wait. */
#ifndef DAEMON_QUEUE_H
#define DAEMON_QUEUE_H

#include "base/heap.h"
#include "kube/follow.h"
#include "net/loop.h"

/* What its next turn is for. */
enum duty {
    DUTY_DECIDE,
    DUTY_CLAIMS, /* it is assumed on a node, and its volumes are being bound */
    DUTY_FENCE,  /* it is assumed on a node, and we have not seen what became of the bind */
};

/* A write of ours that the server accepted, made against this version of the object. */
struct receipt {
    const char *key;
    uint64_t version;
};

struct ticket {
    struct pod *pod;
    struct heap_entry turn;
    struct lot *lot; /* where it is parked, or whose scout it is */
    enum duty duty;
    uint64_t order;
    uint64_t epoch; /* unique; a new one makes the replies to earlier requests moot */
    size_t name;    /* of its scheduler, as an index */
    unsigned failures;
    const char *bind_error; /* why the outcome of its last bind is not known */
    double opened_at, duty_began_at;
    VEC(struct receipt) receipts;

    bool is_reported; /* by a shadow */

    /* For status.c: */
    struct heap_entry telling;
    const struct pod_condition *complaint; /* why it waits; NULL if we have not said */
    const struct pod_condition *announced; /* in an Event */
    unsigned telling_failures;
    bool is_telling; /* the complaint has been sent, and not yet seen */
};

struct queue {
    struct follower *follower;
    struct loop *loop;
    LIST(char) names; /* the scheduler names that we answer to */
    struct map tickets;
    struct heap ready, resting;
    uint64_t serial;
    size_t gated, parked;

    struct map lots;
    struct heap reviews; /* of the lots with no scout out, the longest unseen first */
    double review_credit, credited_at;
};

/* Needs `follower`, `loop` and `names`, and the rest zero. */
void queue_free(struct queue *queue);
void queue_mark(const struct queue *queue);

/* For the follower's hooks of these names. Returns the ticket of `fresh`, if it has one. */
struct ticket *queue_pod_changes(struct queue *queue, struct pod *old, struct pod *fresh);
void queue_pod_refreshed(struct queue *queue, const struct pod *pod);

/* Readies those that have rested, and the scouts of lots that a change has helped. */
void queue_step(struct queue *queue);

/* Each of these takes the ticket from wherever it was. */
void queue_take(struct queue *queue, struct ticket *ticket);
void queue_wake(struct queue *queue, struct ticket *ticket);
void queue_rest(struct queue *queue, struct ticket *ticket, double seconds);
/* It has just failed to fit. */
void queue_park(struct queue *queue, struct ticket *ticket);
/* Releases what it had assumed, holds `node` or with NULL nothing, and is ready to be decided. */
void queue_start_over(struct queue *queue, struct ticket *ticket, const char *node);

/* Why a parked ticket fits nowhere. NULL if it may fit by now, which a scout is finding out. */
const struct pod_condition *queue_explain(struct queue *queue, const struct ticket *ticket);

static inline struct ticket *queue_find(const struct queue *queue, const char *key)
{
    return map_get(&queue->tickets, key);
}

static inline struct ticket *queue_next(const struct queue *queue)
{
    struct heap_entry *first = heap_first(&queue->ready);
    return first ? OWNER_OF(first, struct ticket, turn) : NULL;
}

/* Tickets may not be opened or closed meanwhile. */
#define EACH_TICKET(ticket, queue)                                                                 \
    for (struct ticket *ticket = NULL, **ticket##_once = &(ticket); ticket##_once;                 \
         ticket##_once = NULL)                                                                     \
        for (size_t ticket##_cursor = 0;                                                           \
             ((ticket) = map_next_pointer(&(queue)->tickets, &ticket##_cursor));)

/* Between queue.c and lots.c. */
void queue_add_ready(struct queue *queue, struct ticket *ticket);
void lots_leave(struct queue *queue, struct ticket *ticket);
void lots_review(struct queue *queue);
bool lots_is_misplaced(const struct ticket *ticket);
void lots_mark(const struct queue *queue);

#endif
