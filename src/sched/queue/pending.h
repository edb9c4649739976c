/* The pending queue of each job: its tasks that wait for a node, in the order in which they are
 * tried. A task whose scheduling cycle fails is parked (set aside) until the next round. */
#ifndef SCHED_QUEUE_PENDING_H
#define SCHED_QUEUE_PENDING_H

#include "sched/queue/tree.h"

/* Adds a pending task to its job's queue, where it stays until it is placed or removed.
 *
 * Set `was_evicted` for a task that is pending because it was a victim. Such a task may evict only
 * by priority, and not to reclaim or to even out shares, which keeps evictions from looping. */
stow_status pending_add(struct queue_tree *tree, task_id task, bool was_evicted);
void pending_remove(struct queue_tree *tree, task_id task);
/* Returns whether the task is in a pending queue, parked or not. */
bool pending_contains(const struct queue_tree *tree, task_id task);
bool pending_was_evicted(const struct queue_tree *tree, task_id task);

/* Returns the job's first pending task that is not parked, or NULL. The pointer is valid until the
 * job's queue changes. */
const struct pending_task *pending_first(struct job *job);
/* Returns the current precedence of the job's first pending task, or 0 if there is none. */
int64_t pending_precedence(struct job *job);
/* Returns whether a scheduling cycle for the job would find something to do. */
bool job_has_work(struct job *job);

/* Parks the task that pending_first() has just returned. */
stow_status pending_park_first(struct job *job);
/* Parks the whole job, until job_wake() or the next round. */
void pending_park_job(struct job *job);
/* Unparks the job, and puts its parked tasks back in its queue. */
stow_status pending_unpark(struct job *job);

/* Empties the pending queue of one job, or of every job. The tasks stay in the cluster. */
void pending_clear_job(struct job *job);
void pending_clear_all(struct queue_tree *tree);

/* Returns the task with its sort keys. A rerun that shuffles the order changes the keys. */
struct pending_task pending_task_of(const struct cluster *cluster, task_id task);
/* Compares two pending tasks for qsort(): by higher priority, lower precedence, earlier arrival. */
int pending_task_compare(const void *left, const void *right);

/* Asks for a new round no later than `time`, when the passing of time may let something happen. */
static inline void queue_tree_wake_by(struct queue_tree *tree, int64_t time)
{
    tree->wake_at = time < tree->wake_at ? time : tree->wake_at;
}

#endif
