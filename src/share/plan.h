/* The one placement loop: it binds waiting tasks, evicting others where that is allowed.
 *
 * A plan changes the cluster, where each task's `node` then gives its outcome. Make it inside a
 * transaction, which is what undoes it, or a failure half-way. */
#ifndef SHARE_PLAN_H
#define SHARE_PLAN_H

#include "share/preempt.h"

/* A task that ran before the plan began, and had to leave. */
struct eviction {
    task_id task, preemptor;
    node_id node;
};

struct waiter {
    int64_t priority;
    uint64_t arrival;
    task_id task;
};

/* Set `cluster` and zero the rest. */
struct plan {
    struct cluster *cluster;
    VEC(struct waiter) waiting;
    VEC(struct eviction) evictions;
    VEC(uint64_t) placed; /* a set of the tasks that this plan has bound */
    struct decision decision;
};

stow_status plan_add(struct plan *plan, task_id pending);

/* Tries the waiting tasks, higher priority first and then in order of arrival. Replaceable victims
 * join them. Those that fit nowhere are tried again for as long as others make progress, and are
 * left waiting for the next call. */
stow_status plan_settle(struct plan *plan);
void plan_free(struct plan *plan);

#endif
