/* A requeue hint tells when a task that fits nowhere is worth trying again, like a QueueingHint in
 * kube-scheduler. A cluster that does not change costs nothing to check, and a change usually costs
 * a check of just the node that changed. */
#ifndef SCHED_PREEMPT_REQUEUE_HINT_H
#define SCHED_PREEMPT_REQUEUE_HINT_H

#include "sched/engine/cluster.h"

/* The state of the cluster when a task last failed. One hint serves all the tasks that schedule
 * alike. */
struct requeue_hint {
    uint64_t position; /* how far the journal has been checked */
    bool is_local;     /* each node's rejection depended on that node alone */
};

/* Starts a hint for a task that has just failed to fit. The task has also failed to preempt, or it
 * holds a node where its victims are still terminating. */
stow_status requeue_hint_begin(struct requeue_hint *requeue_hint, struct cluster *cluster,
                               task_id task);

/* Sets `*helped` if the task now fits, or has a new way to preempt. If not, the hint advances past
 * the changes that it has checked. */
stow_status requeue_hint_check(struct requeue_hint *requeue_hint, struct cluster *cluster,
                               task_id task, bool *helped);

#endif
