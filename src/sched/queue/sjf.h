/* Shortest job first, with aging. Among tasks of one priority, the task with the shortest expected
 * run time goes first. But tasks that have waited long go before all the others, oldest first.
 *
 * A task's expected run time is its time limit, multiplied by the fraction of their time limits
 * that its submitter's recent tasks have used. What counts as a long wait is proportional to the
 * longest time limit among the tasks that have been pending. */
#ifndef SCHED_QUEUE_SJF_H
#define SCHED_QUEUE_SJF_H

#include "sched/queue/tree.h"

/* Records the time limit of a task that joins a pending queue. */
void sjf_note_arrival(struct queue_tree *tree, task_id task);
/* Records the run time of a task that has just finished. */
stow_status sjf_note_end(struct queue_tree *tree, task_id task);
/* Forgets all the recorded time limits and run times. */
void sjf_reset(struct queue_tree *tree);
/* Marks the submitters' names, for cluster_collect(). */
void sjf_mark_atoms(const struct queue_tree *tree);

/* Returns the precedence to use instead of the task's own. It changes as time passes. */
int64_t sjf_precedence(const struct queue_tree *tree, task_id task);
/* Returns the earliest time for which backfill should book the task. For a task that has waited
 * long, this is the time until which shorter tasks may still pass it. Otherwise it is now. */
int64_t sjf_due_at(const struct queue_tree *tree, task_id task);

#endif
