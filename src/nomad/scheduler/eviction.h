/* Predicts which allocations Nomad itself would evict from one node.
 *
 * The engine's search (sched/preempt/victims.h) finds victims whenever any set of them would be
 * enough. Nomad instead goes once through ports, devices, cores and amounts, in that order, and so
 * gives up on some of those nodes. */
#ifndef NOMAD_SCHEDULER_EVICTION_H
#define NOMAD_SCHEDULER_EVICTION_H

#include "nomad/scheduler/preemption.h"
#include "sched/preempt/preempt.h"

enum eviction {
    EVICTION_WORKS,
    EVICTION_FAILS,
    EVICTION_OVERFILLS, /* Nomad picks too few victims, and the leader rejects its plan */
};

/* Predicts the preemption for an allocation that has a pending task. `out` is written only for
 * EVICTION_WORKS, and has no victims if none are needed. The cluster is left unchanged. */
enum eviction eviction_predict(struct nomad_strategy *strategy, const struct nomad_alloc *alloc,
                               node_id node, struct decision *out);

#endif
