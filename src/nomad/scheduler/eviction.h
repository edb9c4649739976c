/* Whom Nomad itself would evict from one node.
 *
 * The engine's search (sched/preempt/victims.h) finds victims wherever any would do. Nomad goes
 * through ports, devices, cores and amounts once, in that order, and gives up on some of those
 * nodes. */
#ifndef NOMAD_SCHEDULER_EVICTION_H
#define NOMAD_SCHEDULER_EVICTION_H

#include "nomad/scheduler/preemption.h"
#include "sched/preempt/preempt.h"

enum eviction {
    EVICTION_WORKS,
    EVICTION_FAILS,
    EVICTION_OVERFILLS, /* it plans too few victims, and the leader rejects that plan */
};

/* For an allocation with a pending task. `out` is written only if it works, and has no victims if
 * none are needed. The cluster is left as it was. */
enum eviction eviction_predict(struct nomad_strategy *strategy, const struct nomad_alloc *alloc,
                               node_id node, struct decision *out);

#endif
