/* What cheapest_node.c remembers of one task class between searches: the costs from its dry runs,
 * and bounds on the other nodes. The journal shows which nodes are out of date, so the next replica
 * searches little but the nodes that have changed.
 *
 * A relative filter, such as a zone spread, changes its results with every replica. If it is fixed
 * (see filter_is_fixed()), it only allows or forbids a node. Bounds and the costs from
 * priority_cost.h then leave it out, and stay valid. */
#ifndef SCHED_PREEMPT_COST_CACHE_H
#define SCHED_PREEMPT_COST_CACHE_H

#include "sched/preempt/priority_cost.h"

/* A node with its cost, or with a lower bound on that cost. */
struct node_cost {
    struct eviction_cost cost;
    node_id node; /* NO_NODE counts as an infinite cost */
};

/* The cached state of one node block. Each set has one bit for each node. Eviction does not work on
 * a node that is in neither of the first two, unless the node is stale. */
struct cost_block {
    uint64_t untried;  /* nodes that pass the local fixed filters, and have had no dry run */
    uint64_t has_cost; /* nodes where the dry run has worked */
    /* The nodes whose result came from victims_find(), and so depends on the relative filters, and
     * those of them whose result depends on a disruption budget. */
    uint64_t counted, budgeted;
    uint64_t unbounded; /* untried nodes that the floor does not cover yet */
    uint64_t allowed;   /* nodes that pass the relative fixed filters, if `has_allowed` */
    bool has_allowed, has_floor;
    struct node_cost cheapest;     /* of the nodes that have a cost */
    struct node_cost floor;        /* no other untried node comes before this */
    uint32_t cost_of[BLOCK_NODES]; /* a position in the cache's `costs` plus one, or 0 */
};

struct cost_cache {
    struct cache_table table;
    uint64_t position; /* how far the journal has been read */
    uint64_t budget_changes, counter_changes, strategy_serial;
    size_t fixed_filters;
    size_t block_count, blocks_in_use;
    VEC(struct eviction_cost) costs; /* packed, since few nodes get a dry run */
    struct budget_checks checks;     /* what the results of priority_cost_find() depend on */
    struct {
        uint64_t stale;           /* the nodes that have changed */
        struct cost_block *state; /* NULL until a node passes the local fixed filters */
    } blocks[];
};

/* Returns the class's cache, with the nodes that are out of date marked as stale. Returns NULL when
 * memory runs out. No task above `max_priority` may be a victim. */
struct cost_cache *cost_cache_open(struct task_class *class, const struct victim_search *search,
                                   int64_t max_priority);
/* Ends a search. The cache may be freed at any time afterwards. */
void cost_cache_close(struct cost_cache *cache, const struct victim_search *search);

/* Records a node's cost. Its block must have a state. */
stow_status cost_cache_store(struct cost_cache *cache, node_id node,
                             const struct eviction_cost *cost);

/* Returns the cost of a node that has one. */
static inline const struct eviction_cost *cost_cache_cost(const struct cost_cache *cache,
                                                          node_id node)
{
    return &cache->costs
                .at[cache->blocks[node / BLOCK_NODES].state->cost_of[node % BLOCK_NODES] - 1];
}

/* Marks a node as stale. */
static inline void cost_cache_mark(struct cost_cache *cache, node_id node)
{
    cache->blocks[node / BLOCK_NODES].stale |= BIT(node);
}

#endif
