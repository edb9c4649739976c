/* A plan: turns are taken until nothing changes, and victims leave at once.
 *
 * A plan changes the cluster, where each task's `node` then gives its outcome. Make it inside a
 * transaction, which is what undoes it, or a failure half-way. */
#ifndef SCHED_QUEUE_PLAN_H
#define SCHED_QUEUE_PLAN_H

#include "sched/queue/scheduling_cycle.h"

/* A task that ran before the plan began, and had to leave. */
struct eviction {
    task_id task, preemptor;
    node_id node;
};

/* Set `tree` and zero the rest. */
struct plan {
    struct queue_tree *tree;
    VEC(struct eviction) evictions;
    VEC(uint64_t) placed; /* a set of the tasks that this plan has bound */
    struct scheduling_cycle cycle;
};

stow_status plan_add(struct plan *plan, task_id pending);

/* Tries the waiting tasks in the tree's order; replaceable victims join them. Those that fit
 * nowhere are tried again for as long as others make progress, and are left waiting for the next
 * call. */
stow_status plan_run(struct plan *plan);
/* Forgets what it has done, after a rollback. The lines are the caller's to empty. */
void plan_reset(struct plan *plan);
void plan_free(struct plan *plan);

#endif
