/* What evicting in a domain costs, by which domain_search.h chooses among domains. */
#ifndef SCHED_QUEUE_DOMAIN_COST_H
#define SCHED_QUEUE_DOMAIN_COST_H

#include "sched/queue/attempt.h"
#include "sched/queue/victim_bound.h"

/* The entries are compared in order. */
struct domain_cost {
    int64_t broken_budgets, top_protection, top_priority, priority_sum, start;
};

/* Returns the cost of the attempt's victims, from the one at index `first` on. */
struct domain_cost domain_cost_of_victims(const struct attempt *a, size_t first);
/* Returns a cost that is no more than that of any victims that meet the bound. */
struct domain_cost domain_cost_of_bound(const struct victim_bound *bound);
bool domain_cost_is_less(const struct domain_cost *a, const struct domain_cost *b);

#endif
