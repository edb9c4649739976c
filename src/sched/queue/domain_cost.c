/* Orders domains as preemptor.c orders nodes. Waiting prefers the fewest and the oldest tasks. */
#include "sched/queue/domain_cost.h"

struct domain_cost domain_cost_of_victims(const struct attempt *a, size_t first)
{
    const struct cluster *cluster = a->tree->cluster;
    struct domain_cost cost = {.top_priority = INT64_MIN, .start = INT64_MIN};
    for (size_t i = first; i < a->evicted.count; i++) {
        const struct move *victim = &a->evicted.at[i];
        const struct task *task = task_at(cluster, victim->task);
        if (task->terminating)
            continue;
        if (victim->reason == EVICT_ONLY_WAITING) {
            cost.priority_sum++;
            cost.start = (int64_t)wide_max(cost.start, task->started);
            continue;
        }
        EACH (b, task->group->budgets)
            cost.broken_budgets += budget_left(cluster, task->group->budgets[b]) < 0;
        cost.top_protection =
            (int64_t)wide_max(cost.top_protection, 1 + (victim->reason != EVICT_TO_RECLAIM) +
                                                       (task->traits & TRAIT_EVICT_LAST ? 2 : 0));
        cost.top_priority = (int64_t)wide_max(cost.top_priority, task->group->spec->priority);
        cost.priority_sum += task->group->spec->priority + PRIORITY_OFFSET + 1;
        cost.start = (int64_t)wide_max(cost.start, ~task->started);
    }
    return cost;
}

struct domain_cost domain_cost_of_bound(const struct victim_bound *bound)
{
    if (!bound->count)
        return (struct domain_cost){bound->is_possible ? -1 : INT64_MAX};
    return (struct domain_cost){0, 1 + !bound->may_reclaim, bound->lowest_spec_priority,
                                bound->count * (bound->lowest_spec_priority + PRIORITY_OFFSET + 1),
                                ~bound->earliest_start};
}

bool domain_cost_is_less(const struct domain_cost *a, const struct domain_cost *b)
{
    return a->broken_budgets != b->broken_budgets   ? a->broken_budgets < b->broken_budgets
           : a->top_protection != b->top_protection ? a->top_protection < b->top_protection
           : a->top_priority != b->top_priority     ? a->top_priority < b->top_priority
           : a->priority_sum != b->priority_sum     ? a->priority_sum < b->priority_sum
                                                    : a->start < b->start;
}
