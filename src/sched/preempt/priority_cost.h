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

/* What a dry run on a node has found a disruption budget to allow. */
struct budget_check {
    const char *budget;
    node_id node;
    uint32_t disruptions : 31;
    bool is_allowed : 1;
};

struct budget_checks {
    struct budget_check *at;
    size_t count, capacity;
};

static inline bool budget_check_holds(const struct cluster *cluster, struct budget_check check)
{
    return (check.disruptions <= budget_left(cluster, check.budget)) == check.is_allowed;
}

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

/* The functions below need nodes whose capacity no request exceeds. */

/* Writes, for each of `*lanes`, a cost that no victims on that node are cheaper than. Removes the
 * lanes where evictions cannot free enough. A bound is tight only if its top priority is at most
 * `needed`. */
stow_status priority_cost_bounds(const struct priority_demand *demand, node_id block,
                                 int64_t needed, uint64_t *lanes,
                                 struct eviction_cost bounds[BLOCK_NODES]);

enum priority_result {
    PRIORITY_FOUND,
    PRIORITY_NOT_FOUND,
    PRIORITY_UNKNOWN, /* some task on the node has several budgets; call victims_find() */
};

/* Works like victims_find() on a node where amounts decide, assuming that the fixed filters pass.
 * Of a victim it sets only what the cost depends on. The result stays the same while the node does,
 * and while the checks that it adds to `checks` hold. `checks` may be NULL. */
stow_status priority_cost_find(const struct priority_demand *demand, node_id node,
                               struct budget_checks *checks, enum priority_result *out);

#endif
