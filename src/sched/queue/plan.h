/* A plan runs scheduling cycles until nothing changes. Its victims leave at once.
 *
 * A plan changes the cluster, and each task's `node` then shows the outcome. Run it inside a
 * transaction, so that it can be undone, also if it fails half-way. */
#ifndef SCHED_QUEUE_PLAN_H
#define SCHED_QUEUE_PLAN_H

#include "sched/queue/scheduling_cycle.h"

/* A task that was running before the plan began, and that the plan evicted from `node`. */
struct eviction {
    task_id task, preemptor;
    node_id node;
};

/* Set `tree` and zero the rest. */
struct plan {
    struct queue_tree *tree;
    VEC(struct eviction) evictions;
    VEC(uint64_t) placed; /* a bit set of the tasks that this plan has bound */
    struct scheduling_cycle cycle;
    bool stops_at_eviction; /* plan_run() returns as soon as there is an eviction */
};

/* Adds a pending task to its job's pending queue. */
stow_status plan_add(struct plan *plan, task_id pending);

/* Tries the pending tasks in the tree's order. Replaceable victims become pending too. Tasks that
 * fit nowhere are retried for as long as others make progress, and then stay pending for the next
 * call. */
stow_status plan_run(struct plan *plan);
/* Forgets what the plan has done, after a rollback. The caller must empty the pending queues. */
void plan_reset(struct plan *plan);
void plan_free(struct plan *plan);

#endif
