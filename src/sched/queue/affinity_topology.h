/* Under required affinity to one another, a gang's first member chooses the domain for all. */
#ifndef SCHED_QUEUE_AFFINITY_TOPOLOGY_H
#define SCHED_QUEUE_AFFINITY_TOPOLOGY_H

#include "sched/queue/attempt.h"

/* Writes the topology that makes such a gang try every domain, or NULL for any other attempt. */
stow_status affinity_topology_of(struct attempt *a, const struct job_topology **out);

#endif
