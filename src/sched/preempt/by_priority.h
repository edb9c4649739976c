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

/* Returns whether `a` is to be evicted later than `b`. */
static inline bool by_priority_is_more_important(const struct victim *a, const struct victim *b)
{
    if (a->priority != b->priority)
        return a->priority > b->priority;
    return a->started != b->started ? a->started < b->started : a->arrival < b->arrival;
}

/* Upstream adds this to each priority in a sum, so that one more victim never lowers the sum. */
#define PRIORITY_OFFSET (INT64_C(1) << 31)

/* The entries of a cost. They order nodes as upstream's pickOneNodeForPreemption does. */
enum {
    COST_BROKEN_BUDGETS,
    COST_TOP_PRIORITY,
    COST_PRIORITY_SUM,
    COST_VICTIM_COUNT,
    COST_TOP_START, /* of the most important victim; a later start costs less */
    COST_UNUSED,
};

/* Writes a cost. It sets one entry at a time, because a copy of a whole cost that has just been
 * computed stalls the processor. */
static inline void by_priority_cost(int64_t broken_budgets, int64_t top_priority,
                                    int64_t priority_sum, int64_t count, int64_t top_started,
                                    struct eviction_cost *out)
{
    out->entries[COST_BROKEN_BUDGETS] = broken_budgets;
    out->entries[COST_TOP_PRIORITY] = top_priority;
    out->entries[COST_PRIORITY_SUM] = priority_sum + count * PRIORITY_OFFSET;
    out->entries[COST_VICTIM_COUNT] = count;
    out->entries[COST_TOP_START] = ~top_started;
    out->entries[COST_UNUSED] = 0;
}

/* Writes the cost of evicting `victims`, which is not empty and has the most important first. */
static inline void by_priority_cost_of(const struct victim *victims, size_t count,
                                       struct eviction_cost *out)
{
    int64_t broken = 0, sum = 0;
    for (size_t i = 0; i < count; i++) {
        broken += victims[i].breaks_budget;
        sum += victims[i].priority;
    }
    by_priority_cost(broken, victims[0].priority, sum, (int64_t)count, victims[0].started, out);
}

#endif
