/* Computes the costs of kube-scheduler's strategy (by_priority.h) from the index of evictable tasks
 * (evictable.h), without reading the cluster's tasks or running a filter.
 *
 * A lower bound on a node's cost needs only the node's sums, and holds for every task class. The
 * exact cost needs only the node's least important tasks. It applies where evictions can change
 * nothing that the class's filters read, apart from amounts. */
#ifndef SCHED_PREEMPT_PRIORITY_COST_H
#define SCHED_PREEMPT_PRIORITY_COST_H

#include "sched/preempt/evictable.h"
#include "sched/preempt/victims.h"

/* What one pending task needs of the index. */
struct priority_demand {
    struct victim_search *search;
    struct evictable *index;
    int64_t max_priority; /* of a victim */
    /* The requests whose resources are indexed. */
    size_t request_count;
    struct indexed_request {
        struct resource *resource;
        int64_t amount;
        size_t slot;
    } requests[MAX_INDEXED_RESOURCES];
    bool is_fully_indexed; /* there is no other request */
};

stow_status priority_demand_init(struct priority_demand *demand, struct victim_search *search);

/* Returns whether the filter gives the same result on every node, whichever tasks up to
 * `max_priority` are evicted. */
static inline bool filter_is_fixed(const struct filter *filter, int64_t max_priority)
{
    return filter->is_static ||
           (filter->counter && filter->counter->lowest_priority > max_priority);
}

/* Returns the lanes on which evictions can change only the indexed amounts. These nodes have no
 * holds, and each filter there is an indexed request, is fixed, or passes whatever is evicted. */
uint64_t priority_amounts_decide(const struct priority_demand *demand, node_id block,
                                 uint64_t lanes);

/* The next two functions need evictable_update() to have covered the node. */

/* Returns false if evictions cannot free enough on the node. Otherwise it writes a cost that no
 * victims there are cheaper than. */
bool priority_cost_bound(const struct priority_demand *demand, node_id node,
                         struct eviction_cost *out);

/* Works like victims_find() on a node where amounts decide, assuming that the fixed filters pass.
 * It only tells whether it has found victims. Of a victim it sets only what its cost depends on,
 * and it sets the search's `has_budgets` only if a budget could change the result. */
stow_status priority_cost_find(const struct priority_demand *demand, node_id node, bool *found);

#endif
