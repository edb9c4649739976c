/* EASY backfilling (Lifka, 1995), generalized to any nodes and plugins.
 *
 * In each round, the first task or gang that finds no room books the nodes where it would fit
 * soonest if every running task ran to its time limit. Later tasks may then take only room that
 * cannot delay it. See sched/engine/hold.h for how a booking is enforced. */
#ifndef SCHED_QUEUE_BACKFILL_H
#define SCHED_QUEUE_BACKFILL_H

#include "sched/queue/attempt.h"

/* Drops the last round's booking. */
stow_status backfill_begin_round(struct queue_tree *tree);
/* Books nodes for an attempt that has found no room. It books nothing if this round already has a
 * booking, or if the members would not fit even after every time limit has passed. */
stow_status backfill_book(struct attempt *a, bool *booked);

#endif
