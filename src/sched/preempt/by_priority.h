/* kube-scheduler's victim strategy: any task of a low enough priority may be evicted.
 *
 * priority_cost.h gives the same results faster, for most task classes and nodes. */
#ifndef SCHED_PREEMPT_BY_PRIORITY_H
#define SCHED_PREEMPT_BY_PRIORITY_H

#include "sched/preempt/victims.h"

extern const struct victim_strategy by_priority_strategy;

/* Returns the highest priority that a task with this spec may evict. */
static inline int64_t max_victim_priority(const struct spec *spec)
{
    return spec->priority - spec->profile->eviction->priority_gap;
}

/* Upstream adds this to each priority in a sum, so that one more victim never lowers the sum. */
#define PRIORITY_OFFSET (INT64_C(1) << 31)

/* Returns a cost that orders nodes as upstream's pickOneNodeForPreemption does: by the fewest
 * violated budgets, the lowest top priority, the lowest sum of priorities, the fewest victims, and
 * the latest start of the most important victim. */
static inline struct eviction_cost by_priority_cost(int64_t broken_budgets, int64_t top_priority,
                                                    int64_t priority_sum, int64_t count,
                                                    int64_t top_started)
{
    return (struct eviction_cost){{broken_budgets, top_priority,
                                   priority_sum + count * PRIORITY_OFFSET, count, ~top_started}};
}

/* Returns the cost of evicting `victims`, which is not empty and has the most important first. */
static inline struct eviction_cost by_priority_cost_of(const struct victim *victims, size_t count)
{
    int64_t broken = 0, sum = 0;
    for (size_t i = 0; i < count; i++) {
        broken += victims[i].breaks_budget;
        sum += victims[i].priority;
    }
    return by_priority_cost(broken, victims[0].priority, sum, (int64_t)count, victims[0].started);
}

#endif
