/* A waiting job is entitled to its room if it would be within its queue's deserved amount, were it
 * not for the junior jobs of that queue: those of lower priority, and younger ones of the same.
 * Those could otherwise keep the queue at its share for ever, and make the job look like a
 * borrower. An entitled job's reservation (reservation.h) yields to no other queue. */
#ifndef SCHED_QUEUE_ENTITLEMENT_H
#define SCHED_QUEUE_ENTITLEMENT_H

#include "sched/queue/attempt.h"

/* Returns whether the attempt's members are entitled. This reads every job of their queue, so in
 * each round it is false for all but a queue's first few jobs, and one that `was_entitled`. */
bool attempt_is_entitled(const struct attempt *a, bool was_entitled);

/* Sets the attempt's obstacle if it would use a part of its queue's deserved amount that a senior,
 * entitled job needs in order to reclaim. */
void entitlement_check_junior(struct attempt *a);

#endif
