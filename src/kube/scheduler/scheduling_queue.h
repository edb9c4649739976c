/* A ticket for each pod that waits for us, and whose turn is next.
 *
 *   ready -> taken (a request is on its way) -> closed (the pod is bound or gone)
 *         -> resting (until a time)          -> ready
 *         -> parked (until a change helps)   -> ready
 *         -> in line (sched/queue/pending.h, if it has a job or queues bear on it) -> ready to be
 * bound
 *
 * Pods that the rules cannot tell apart are parked in one lot, under one vigil. When that sees a
 * chance, the lot sends its first ticket as a scout; each scout that gets somewhere sends the next.
 * So room for one pod costs two attempts, however many wait. */
#ifndef KUBE_SCHEDULER_SCHEDULING_QUEUE_H
#define KUBE_SCHEDULER_SCHEDULING_QUEUE_H

#include "base/core/heap.h"
#include "kube/client/loop.h"
#include "kube/informer/live_cache.h"

/* What its next turn is for. */
enum pod_step {
    STEP_SCHEDULE,
    STEP_BIND,         /* a turn has assumed it on a node */
    STEP_BIND_VOLUMES, /* it is assumed on a node, and its volumes are being bound */
    STEP_CONFIRM_BIND, /* it is assumed on a node, and we have not seen what became of the bind */
};

/* A write of ours that the server accepted, made against this version of the object. */
struct volume_write {
    const char *key;
    uint64_t version;
};

struct queued_pod {
    struct pod *pod;
    struct heap_entry entry;
    struct lot *group; /* where it is parked, or whose scout it is */
    enum pod_step step;
    uint64_t order;
    uint64_t epoch;         /* unique; a new one makes the replies to earlier requests moot */
    size_t scheduler_index; /* of its scheduler, as an index */
    unsigned failures;
    const char *bind_error; /* why the outcome of its last bind is not known */
    double queued_at, step_began_at;
    VEC(struct volume_write) volume_writes;

    bool is_reported; /* by a shadow */

    /* For pod_status.c: */
    struct heap_entry status_entry;
    const struct pod_condition *condition;       /* why it waits; NULL if we have not said */
    const struct pod_condition *event_condition; /* in an Event */
    int obstacle;                                /* of its last turn in line */
    unsigned status_failures;
    bool is_writing_status; /* the complaint has been sent, and not yet seen */
};

struct scheduling_queue {
    struct live_cache *cache;
    struct loop *loop;
    LIST(char) scheduler_names; /* the scheduler names that we answer to */
    struct map pods;
    struct heap active, backoff;
    uint64_t serial;
    size_t gated_count, unschedulable_count;

    struct map groups;
    struct heap rechecks; /* of the lots with no scout out, the longest unseen first */
    double recheck_credit, credited_at;
};

/* Needs `cache`, `loop` and `scheduler_names`, and the rest zero. */
void scheduling_queue_free(struct scheduling_queue *queue);
void scheduling_queue_mark(const struct scheduling_queue *queue);

/* For the follower's hooks of these names. Returns the ticket of `fresh`, if it has one. */
struct queued_pod *scheduling_queue_pod_changes(struct scheduling_queue *queue, struct pod *old,
                                                struct pod *fresh);
void scheduling_queue_pod_refreshed(struct scheduling_queue *queue, const struct pod *pod);

/* Readies those that have rested, and the scouts of lots that a change has helped. */
void scheduling_queue_step(struct scheduling_queue *queue);

/* Each of these takes the ticket from wherever it was. */
void scheduling_queue_take(struct scheduling_queue *queue, struct queued_pod *queued);
void scheduling_queue_activate(struct scheduling_queue *queue, struct queued_pod *queued);
void scheduling_queue_back_off(struct scheduling_queue *queue, struct queued_pod *queued,
                               double seconds);
/* It has just failed to fit. */
void scheduling_queue_add_unschedulable(struct scheduling_queue *queue, struct queued_pod *queued);
/* Releases what it had assumed, holds `node` or with NULL nothing, and is ready to be decided. */
void scheduling_queue_reset(struct scheduling_queue *queue, struct queued_pod *queued,
                            const char *node);

/* Why a parked ticket fits nowhere. NULL if it may fit by now, which a scout is finding out. */
const struct pod_condition *scheduling_queue_explain(struct scheduling_queue *queue,
                                                     const struct queued_pod *queued);

static inline struct queued_pod *scheduling_queue_find(const struct scheduling_queue *queue,
                                                       const char *key)
{
    return map_get(&queue->pods, key);
}

static inline struct queued_pod *scheduling_queue_peek(const struct scheduling_queue *queue)
{
    struct heap_entry *first = heap_first(&queue->active);
    return first ? CONTAINER_OF(first, struct queued_pod, entry) : NULL;
}

/* Tickets may not be opened or closed meanwhile. */
#define EACH_QUEUED_POD(queued, queue)                                                             \
    for (struct queued_pod *queued = NULL, **queued##_once = &(queued); queued##_once;             \
         queued##_once = NULL)                                                                     \
        for (size_t queued##_cursor = 0;                                                           \
             ((queued) = map_next_pointer(&(queue)->pods, &queued##_cursor));)

/* Between scheduling_queue.c and lots.c. */
void backlog_add_ready(struct scheduling_queue *queue, struct queued_pod *queued);
void lots_leave(struct scheduling_queue *queue, struct queued_pod *queued);
void lots_review(struct scheduling_queue *queue);
bool lots_is_misplaced(const struct queued_pod *queued);
void lots_mark(const struct scheduling_queue *queue);

#endif
