/* Places an attempt's members within its topology (job_topology.h).
 *
 * Each part tries the domains that might have room, in the order of domain_room.h, and takes the
 * first where it fits. If there is none and the mode allows it, the part evicts in each of its
 * widest allowed domains in turn, and keeps the one where that costs least. */
#ifndef SCHED_QUEUE_DOMAIN_SEARCH_H
#define SCHED_QUEUE_DOMAIN_SEARCH_H

#include "sched/queue/attempt.h"

/* Binds the members and unbinds their victims, or else sets the obstacle. After a failure nothing
 * has changed, unless `explains` is set. The members that fit in the roomiest domain then stay
 * bound, and the obstacle has a shortage. */
stow_status domain_search_run(struct attempt *a, bool explains);

#endif
