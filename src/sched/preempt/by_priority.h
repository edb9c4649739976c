/* kube-scheduler's victim strategy: any task of a low enough priority may be evicted. The eviction
 * policy of the pending task's profile orders the victims and gives their cost. */
#ifndef SCHED_PREEMPT_BY_PRIORITY_H
#define SCHED_PREEMPT_BY_PRIORITY_H

#include "sched/preempt/victims.h"

extern const struct victim_strategy by_priority_strategy;

#endif
