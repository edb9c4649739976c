/* Predicts which victims Volcano's tiers of plugins allow, as in its Preemptable() and
 * Reclaimable(). */
#ifndef SCHED_QUEUE_TIERS_H
#define SCHED_QUEUE_TIERS_H

#include "sched/queue/preemptor.h"

/* Checks one node's victims as preemptor_find_veto() does, but against the emulation's tiers.
 * Returns the index of a victim that the tiers would not allow, or else `count`. It also sets the
 * preemptor's `voters`. */
size_t tiers_find_veto(struct preemptor *p, const struct emulation *emulation,
                       const struct victim *victims, size_t count);

#endif
