/* Whom KAI evicts: preemptible jobs of lower priority in the same queue, or those of queues that
 * have more than their share. */
#ifndef KUBE_KAI_EVICTIONS_H
#define KUBE_KAI_EVICTIONS_H

#include "kube/kai/state.h"
#include "sched/queue/emulation.h"

extern const struct eviction_rules kai_eviction_rules;

/* Returns whether the job's queue stays within its fair share with `more` added. */
bool kai_can_reclaim(const struct kai_state *kai, const struct job *job, const struct amount *more);
/* Returns whether `other` is a preemptible job of KAI's, and not `job` itself. */
bool kai_is_movable_for(const struct job *job, const struct job *other);

#endif
