/* Backfilling, as in EASY (Lifka, 1995), on any nodes and under any rules.
 *
 * In each round, the first task or gang that finds no room books the nodes where it would fit
 * soonest, were every running task to use its whole allowance. Those behind it may then take only
 * what cannot delay it (sched/engine/hold.h). */
#ifndef SCHED_QUEUE_BACKFILL_H
#define SCHED_QUEUE_BACKFILL_H

#include "sched/queue/attempt.h"

/* Ends the last round's booking. */
stow_status backfill_begin_round(struct queue_tree *tree);
/* For an attempt that has found no room. It books nothing if this round has a booking already, or
 * if the end of no allowance would let it in. */
stow_status backfill_book(struct attempt *a, bool *booked);

#endif
