/* A vacancy is the room that a running gang keeps for the replacement of a member that it has lost.
 * A placeholder holds the lost member's node, and its part of the queue's limits, against all other
 * jobs. The gang's own cycles run without those placeholders, so a replacement may take that node
 * or any other that its topology allows.
 *
 * A vacancy ends when it is filled, when its time is up, when the gang no longer needs it, or when
 * the job is rejected or has no running member left. */
#ifndef SCHED_QUEUE_VACANCY_H
#define SCHED_QUEUE_VACANCY_H

#include "sched/queue/attempt.h"

/* Keeps a bound task's room until `until`, if its gang needs it. Call it just before the task ends
 * or begins to terminate, and only if it will be replaced. */
stow_status vacancy_open(struct queue_tree *tree, task_id lost, int64_t until);
/* Changes the end of the vacancy that was opened for this task, if there still is one. */
void vacancy_set_end(struct queue_tree *tree, task_id lost, int64_t until);
/* Closes the vacancies that have ended, and asks for a round when the next one does. */
stow_status vacancies_close_ended(struct queue_tree *tree);

/* These two enclose a cycle of the job. The second closes the vacancies that the attempt has
 * filled, and holds the others again. */
stow_status vacancies_suspend(struct job *job);
stow_status vacancies_restore(const struct attempt *a);

#endif
