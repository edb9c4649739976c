/* A ticket for each pod that waits for us, and whose turn is next.
 *
 *   ready -> taken (a request is on its way) -> closed (the pod is bound or gone)
 *         -> resting (until a time)          -> ready
 *         -> parked (until a change helps)   -> ready
 *         -> in line (sched/queue/line.h, if it has a job or queues bear on it) -> ready to be
 * bound
 *
 * Pods that the rules cannot tell apart are parked in one lot, under one vigil. When that sees a
 * chance, the lot sends its first ticket as a scout; each scout that gets somewhere sends the next.
 * So room for one pod costs two attempts, however many wait. */
#ifndef KUBE_SCHEDULER_BACKLOG_H
#define KUBE_SCHEDULER_BACKLOG_H

#include "base/core/heap.h"
#include "kube/client/loop.h"
#include "kube/informer/follow.h"

/* What its next turn is for. */
enum duty {
    DUTY_DECIDE,
    DUTY_BIND,   /* a turn has assumed it on a node */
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
    int obstacle;                          /* of its last turn in line */
    unsigned telling_failures;
    bool is_telling; /* the complaint has been sent, and not yet seen */
};

struct backlog {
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
void backlog_free(struct backlog *backlog);
void backlog_mark(const struct backlog *backlog);

/* For the follower's hooks of these names. Returns the ticket of `fresh`, if it has one. */
struct ticket *backlog_pod_changes(struct backlog *backlog, struct pod *old, struct pod *fresh);
void backlog_pod_refreshed(struct backlog *backlog, const struct pod *pod);

/* Readies those that have rested, and the scouts of lots that a change has helped. */
void backlog_step(struct backlog *backlog);

/* Each of these takes the ticket from wherever it was. */
void backlog_take(struct backlog *backlog, struct ticket *ticket);
void backlog_wake(struct backlog *backlog, struct ticket *ticket);
void backlog_rest(struct backlog *backlog, struct ticket *ticket, double seconds);
/* It has just failed to fit. */
void backlog_park(struct backlog *backlog, struct ticket *ticket);
/* Releases what it had assumed, holds `node` or with NULL nothing, and is ready to be decided. */
void backlog_start_over(struct backlog *backlog, struct ticket *ticket, const char *node);

/* Why a parked ticket fits nowhere. NULL if it may fit by now, which a scout is finding out. */
const struct pod_condition *backlog_explain(struct backlog *backlog, const struct ticket *ticket);

static inline struct ticket *backlog_find(const struct backlog *backlog, const char *key)
{
    return map_get(&backlog->tickets, key);
}

static inline struct ticket *backlog_next(const struct backlog *backlog)
{
    struct heap_entry *first = heap_first(&backlog->ready);
    return first ? OWNER_OF(first, struct ticket, turn) : NULL;
}

/* Tickets may not be opened or closed meanwhile. */
#define EACH_TICKET(ticket, backlog)                                                               \
    for (struct ticket *ticket = NULL, **ticket##_once = &(ticket); ticket##_once;                 \
         ticket##_once = NULL)                                                                     \
        for (size_t ticket##_cursor = 0;                                                           \
             ((ticket) = map_next_pointer(&(backlog)->tickets, &ticket##_cursor));)

/* Between backlog.c and lots.c. */
void backlog_add_ready(struct backlog *backlog, struct ticket *ticket);
void lots_leave(struct backlog *backlog, struct ticket *ticket);
void lots_review(struct backlog *backlog);
bool lots_is_misplaced(const struct ticket *ticket);
void lots_mark(const struct backlog *backlog);

#endif
