/* Which victims a peer's tiers of plugins offer, as in Volcano's Preemptable() and Reclaimable().
 */
#ifndef SCHED_QUEUE_TIERS_H
#define SCHED_QUEUE_TIERS_H

#include "sched/queue/preemptor.h"

/* The index of one of a node's victims that the peer would not offer along with those after it,
 * or else `count`. Sets the claimant's `voters`. */
size_t tiers_find_veto(struct preemptor *claim, const struct emulation *emulation,
                       const struct victim *victims, size_t count);

#endif
