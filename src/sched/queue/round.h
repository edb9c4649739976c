/* Rounds of scheduling.
 *
 * In a round, jobs get scheduling cycles in the tree's order until none has anything left to try. A
 * job or task whose cycle fails is parked for the rest of the round. It blocks no other job, unless
 * the tree's policy says so. The next round tries it again. */
#ifndef SCHED_QUEUE_ROUND_H
#define SCHED_QUEUE_ROUND_H

#include "sched/queue/tree.h"

/* Begins a round. It unparks all jobs and tasks, drops the last round's backfill booking, and
 * releases the room that jobs have held for longer than their timeouts. */
stow_status round_begin(struct queue_tree *tree);
/* Returns the job that gets the next scheduling cycle, or NULL when the round is over. */
struct job *round_next_job(struct queue_tree *tree);

#endif
