/* The order that favours short tasks. Among those of one priority, the one that is expected to end
 * soonest goes first; but any that has waited long goes before all that have not, oldest first.
 *
 * What is expected is its allowance, times the part of their allowances that its submitter's last
 * tasks have used. What is long follows from the longest allowance that has waited here. */
#ifndef SCHED_QUEUE_SJF_H
#define SCHED_QUEUE_SJF_H

#include "sched/queue/tree.h"

/* For a task that joins a line. */
void sjf_note_arrival(struct queue_tree *tree, task_id task);
/* For a task that has run to its end, just now. */
stow_status sjf_note_end(struct queue_tree *tree, task_id task);
void sjf_reset(struct queue_tree *tree);
/* Marks the submitters' names. */
void sjf_mark_atoms(const struct queue_tree *tree);

/* In place of the task's own. It changes with time. */
int64_t sjf_precedence(const struct queue_tree *tree, task_id task);
/* For a task that has waited long, the time until which others may still pass it; otherwise now. */
int64_t sjf_due_at(const struct queue_tree *tree, task_id task);

#endif
