/* A branch-and-bound search over node blocks. It rules nodes out in this order:
 *
 *  1. Fixed filters, whose results no eviction can change, run on 64 nodes at a time. So does
 *     the check that the node is large enough.
 *  2. The costs that are cached (cost_cache.h) give a first best node.
 *  3. A block is skipped if its floor, a lower bound on its other costs, cannot beat the best.
 *  4. A node is skipped if its own bound cannot. The default strategy's bounds are in
 *     priority_cost.h, and another strategy may have its own.
 *  5. The remaining nodes get a dry run. */
#include "sched/preempt/cheapest_node.h"

#include "base/core/error.h"
#include "sched/engine/workspace.h"
#include "sched/preempt/by_priority.h"
#include "sched/preempt/cost_cache.h"

enum {
    /* If more nodes of a block have changed, its floor is dropped and not lowered for each. */
    MAX_CHANGES_TO_BOUND = 16,
};

/* The state of one search. */
struct node_search {
    struct victim_search *victims;
    struct cluster *cluster;
    struct cost_cache *cache;
    struct priority_demand *demand; /* NULL unless the strategy is the default */
    int64_t max_priority;           /* of a victim */
    bool has_relative_fixed_filter;
    struct node_cost best;
};

/* Returns whether a node with this cost is a better choice than `other`. */
static inline bool comes_before(const struct eviction_cost *cost, node_id node,
                                const struct node_cost *other)
{
    if (other->node == NO_NODE)
        return true;
    /* This has no branch, since which entry decides is hard to predict. */
    bool is_before = node < other->node;
#pragma GCC unroll 6
    for (size_t i = COUNT_OF(cost->entries); i--;)
        is_before = (cost->entries[i] < other->cost.entries[i]) |
                    ((cost->entries[i] == other->cost.entries[i]) & is_before);
    return is_before;
}

static inline void keep_first(struct node_cost *kept, const struct eviction_cost *cost,
                              node_id node)
{
    if (comes_before(cost, node, kept))
        *kept = (struct node_cost){*cost, node};
}

/* Returns the lanes that pass the fixed filters of one kind. */
static uint64_t pass_fixed_filters(const struct node_search *s, node_id index, bool relative,
                                   uint64_t lanes)
{
    const struct task_class *class = s->victims->class;
    struct node_block nodes = {s->cluster, NULL, index * BLOCK_NODES, BLOCK_NODES};
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        if (lanes && f->relative == relative && filter_is_fixed(f, s->max_priority))
            lanes = f->test(f, &nodes, lanes);
    return lanes;
}

/* Returns the lanes where the requests would fit if the node were empty. */
static uint64_t large_enough_lanes(const struct node_search *s, node_id index, uint64_t lanes)
{
    static const int64_t unused[BLOCK_NODES];
    const struct task_class *class = s->victims->class;
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        if (!lanes || !f->is_request)
            continue;
        const int64_t *capacity = ((const struct resource *)f->subject)->capacity;
        struct usage_columns empty = {capacity + (size_t)index * BLOCK_NODES, unused, f->amount};
        lanes &= s->cluster->kernels->fit(&empty, BLOCK_NODES);
    }
    return lanes;
}

/* Returns the lanes that the caller lets the search choose from. */
static uint64_t offered_lanes(const struct node_search *s, node_id index)
{
    return s->victims->among ? s->victims->among[index] : UINT64_MAX;
}

static uint64_t allowed_lanes(const struct node_search *s, node_id index)
{
    struct cost_block *block = s->cache->blocks[index].state;
    if (!s->has_relative_fixed_filter)
        return offered_lanes(s, index);
    if (!block->has_allowed)
        block->allowed = pass_fixed_filters(s, index, true, block->untried | block->has_cost);
    block->has_allowed = true;
    return block->allowed & offered_lanes(s, index);
}

/* Lowers `kept` to the cached costs of some of a block's nodes. */
static void keep_cheapest(const struct cost_cache *cache, node_id index, uint64_t lanes,
                          struct node_cost *kept)
{
    EACH_BIT (lane, lanes) {
        node_id node = index * BLOCK_NODES + (node_id)lane;
        keep_first(kept, cost_cache_cost(cache, node), node);
    }
}

/* Writes the bounds of some untried nodes, and rules out those that have none. */
static stow_status bound_nodes(struct node_search *s, node_id index, uint64_t lanes,
                               struct eviction_cost *bounds)
{
    /* Victims of a higher priority cannot beat a best node that violates no budget. */
    const int64_t *best = s->best.cost.entries;
    int64_t needed = s->best.node != NO_NODE && !best[COST_BROKEN_BUDGETS] ? best[COST_TOP_PRIORITY]
                                                                           : s->max_priority;
    uint64_t bounded = lanes;
    TRY(priority_cost_bounds(s->demand, index, needed, &bounded, bounds));
    s->cache->blocks[index].state->untried &= ~lanes | bounded;
    return STOW_OK;
}

/* Forgets what is known of a block's stale nodes. */
static stow_status catch_up(struct node_search *s, node_id index)
{
    struct cost_block *block = s->cache->blocks[index].state;
    uint64_t stale = s->cache->blocks[index].stale;
    uint64_t open = pass_fixed_filters(s, index, false, stale & s->cluster->present[index]);
    open = large_enough_lanes(s, index, open);
    if (open && !block) {
        if (!(block = s->cache->blocks[index].state = calloc(1, sizeof *block)))
            return STOW_ENOMEM;
        block->cheapest.node = NO_NODE;
        s->cache->blocks_in_use++;
    }
    s->cache->blocks[index].stale = 0;
    if (!block)
        return STOW_OK;
    block->has_allowed &= !open;
    block->untried = (block->untried & ~stale) | open;
    block->has_cost &= ~stale;
    block->budgeted &= ~stale;
    block->counted &= ~stale;
    if (block->cheapest.node != NO_NODE && stale & BIT(block->cheapest.node)) {
        block->cheapest.node = NO_NODE;
        keep_cheapest(s->cache, index, block->has_cost, &block->cheapest);
    }
    block->unbounded = (block->unbounded & ~stale) | open;
    block->has_floor &= bits_count(block->unbounded) <= (s->demand ? MAX_CHANGES_TO_BOUND : 0);
    return STOW_OK;
}

/* Lowers a block's floor to cover the nodes that have changed. */
static stow_status lower_floor(struct node_search *s, node_id index)
{
    struct cost_block *block = s->cache->blocks[index].state;
    struct eviction_cost bounds[BLOCK_NODES];
    TRY(bound_nodes(s, index, block->unbounded, bounds));
    EACH_BIT (lane, block->unbounded & block->untried)
        keep_first(&block->floor, &bounds[lane], index * BLOCK_NODES + (node_id)lane);
    block->unbounded = 0;
    return STOW_OK;
}

/* Does a dry run on a node, and caches the result. */
static stow_status try_node(struct node_search *s, node_id node, bool by_amounts, bool is_allowed)
{
    struct cost_block *block = s->cache->blocks[node / BLOCK_NODES].state;
    enum priority_result result = PRIORITY_UNKNOWN;
    if (by_amounts)
        TRY(priority_cost_find(s->demand, node, &s->cache->checks, &result));
    bool found = result == PRIORITY_FOUND;
    if (result == PRIORITY_UNKNOWN) {
        enum victim_outcome outcome;
        TRY(victims_find(s->victims, node, &outcome));
        found = outcome == VICTIMS_FOUND;
        block->counted |= BIT(node);
        block->budgeted |= s->victims->has_budgets ? BIT(node) : 0;
    }
    if (found) {
        TRY(cost_cache_store(s->cache, node, &s->victims->cost));
        keep_first(&block->cheapest, &s->victims->cost, node);
        if (is_allowed)
            keep_first(&s->best, &s->victims->cost, node);
    }
    block->untried &= ~BIT(node);
    return STOW_OK;
}

/* Tries the block's untried nodes whose bounds beat the best so far, and computes its floor. */
static stow_status try_promising_nodes(struct node_search *s, node_id index)
{
    struct cost_block *block = s->cache->blocks[index].state;
    uint64_t allowed = allowed_lanes(s, index);
    if (!(allowed & block->untried))
        return STOW_OK;
    struct eviction_cost bounds[BLOCK_NODES];
    TRY(bound_nodes(s, index, block->untried, bounds));
    uint64_t amounts_decide = priority_amounts_decide(s->demand, index, block->untried);
    block->has_floor = false;
    block->floor.node = NO_NODE;
    uint64_t forbidden = 0;
    EACH_BIT (lane, s->best.node == NO_NODE ? 0 : amounts_decide & block->untried)
        if (comes_before(&bounds[lane], index * BLOCK_NODES + (node_id)lane, &s->best))
            evictable_prefetch(s->demand->index, index * BLOCK_NODES + (node_id)lane);
    EACH_BIT (lane, block->untried) {
        node_id node = index * BLOCK_NODES + (node_id)lane;
        bool by_amounts = amounts_decide & BIT(lane);
        /* In this loop the floor never beats the best, so one comparison settles most nodes. */
        if (!comes_before(&bounds[lane], node, &block->floor))
            continue;
        if (!comes_before(&bounds[lane], node, &s->best))
            block->floor = (struct node_cost){bounds[lane], node};
        /* A forbidden node cannot win, but trying it raises the floor. */
        else if (allowed & BIT(lane) || (by_amounts && s->best.node != NO_NODE))
            TRY(try_node(s, node, by_amounts, allowed & BIT(lane)));
        else
            forbidden |= BIT(lane);
    }
    EACH_BIT (lane, forbidden)
        keep_first(&block->floor, &bounds[lane], index * BLOCK_NODES + (node_id)lane);
    block->unbounded = 0;
    block->has_floor = true;
    return STOW_OK;
}

/* Prefetches the tasks on some nodes of a block. It walks their lists side by side, so that the
 * cache misses overlap. */
__attribute__((always_inline)) static inline void prefetch_tasks(const struct cluster *cluster,
                                                                 node_id block, uint64_t lanes)
{
    task_id next[BLOCK_NODES];
    size_t count = 0;
    EACH_BIT (lane, lanes)
        next[count++] = cluster->nodes[(size_t)block * BLOCK_NODES + lane].first_task;
    for (size_t left = 0; count > 1; count = left, left = 0) {
        for (size_t i = 0; i < count; i++) {
            if (next[i] == NO_TASK)
                continue;
            const struct task *task = task_at(cluster, next[i]);
            __builtin_prefetch(task->group);
            next[left++] = task->on_node.next;
        }
    }
}

/* Tries the block's untried nodes for a strategy, unless its bound rules them out. */
static stow_status try_with_strategy(struct node_search *s, node_id index)
{
    const struct victim_strategy *strategy = s->victims->strategy;
    struct cost_block *block = s->cache->blocks[index].state;
    uint64_t lanes = block->untried & offered_lanes(s, index);
    if (!lanes)
        return STOW_OK;
    bool covers_all = lanes == block->untried;
    if (!strategy->bound)
        prefetch_tasks(s->cluster, index, lanes);
    block->has_floor = false;
    block->floor.node = NO_NODE;
    EACH_BIT (lane, lanes) {
        node_id node = index * BLOCK_NODES + (node_id)lane;
        struct eviction_cost bound;
        bool is_possible = true;
        if (strategy->bound)
            TRY(strategy->bound(s->victims, node, &bound, &is_possible));
        if (!is_possible)
            block->untried &= ~BIT(lane);
        else if (strategy->bound && !comes_before(&bound, node, &s->best))
            keep_first(&block->floor, &bound, node);
        else
            TRY(try_node(s, node, false, true));
    }
    block->unbounded = 0;
    block->has_floor = covers_all;
    return STOW_OK;
}

static bool beats_best(const struct node_search *s, const struct node_cost *candidate)
{
    return candidate->node != NO_NODE && comes_before(&candidate->cost, candidate->node, &s->best);
}

static node_id best_scored_node(const struct node_search *s)
{
    struct workspace *work = s->cluster->cache.workspace;
    work->count = 0;
    for (node_id index = 0; index < s->cluster->block_count; index++) {
        const struct cost_block *block = s->cache->blocks[index].state;
        EACH_BIT (lane, block ? block->has_cost & offered_lanes(s, index) : 0) {
            node_id node = index * BLOCK_NODES + (node_id)lane;
            workspace_add(work, node, 1, cost_as_score(cost_cache_cost(s->cache, node)));
        }
    }
    return workspace_best_node(s->cluster, s->victims->class, 1);
}

static stow_status search_blocks(struct node_search *s, node_id *out)
{
    s->best.node = NO_NODE;
    for (node_id index = 0; index < s->cluster->block_count; index++) {
        if (s->cache->blocks[index].stale)
            TRY(catch_up(s, index));
        const struct cost_block *block = s->cache->blocks[index].state;
        if (!block || !beats_best(s, &block->cheapest))
            continue;
        uint64_t allowed = allowed_lanes(s, index);
        if (allowed & BIT(block->cheapest.node))
            s->best = block->cheapest;
        else
            keep_cheapest(s->cache, index, block->has_cost & allowed, &s->best);
    }
    for (node_id index = 0; index < s->cluster->block_count; index++) {
        const struct cost_block *block = s->cache->blocks[index].state;
        if (!block)
            continue;
        if (block->has_floor && block->unbounded)
            TRY(lower_floor(s, index));
        if (block->untried && (!block->has_floor || beats_best(s, &block->floor)))
            TRY(s->demand ? try_promising_nodes(s, index) : try_with_strategy(s, index));
    }
    const struct victim_strategy *strategy = s->victims->strategy;
    *out = strategy && strategy->ranks_nodes_by_score ? best_scored_node(s) : s->best.node;
    return STOW_OK;
}

/* Finds the best node and its victims. A strategy's cost may also depend on evictions on other
 * nodes, so the winner's cost is computed again, and the search repeats if it has changed. */
static stow_status search_and_confirm(struct node_search *s, node_id *node,
                                      enum victim_outcome *outcome)
{
    for (;; cost_cache_mark(s->cache, *node)) {
        *outcome = VICTIMS_NONE;
        TRY(search_blocks(s, node));
        if (*node == NO_NODE)
            return STOW_OK;
        node_id index = *node / BLOCK_NODES;
        if (s->cache->blocks[index].state->counted & BIT(*node) ||
            !priority_amounts_decide(s->demand, index, BIT(*node))) {
            TRY(victims_find(s->victims, *node, outcome));
        } else {
            enum priority_result result;
            TRY(priority_cost_find(s->demand, *node, NULL, &result));
            *outcome = result == PRIORITY_FOUND ? VICTIMS_FOUND : VICTIMS_NONE;
        }
        if (*outcome == VICTIMS_FOUND && memcmp(&s->victims->cost, cost_cache_cost(s->cache, *node),
                                                sizeof s->victims->cost) == 0)
            return STOW_OK;
    }
}

stow_status cheapest_node_find(struct victim_search *search, struct task_class *class,
                               node_id *node, enum victim_outcome *outcome)
{
    struct cluster *cluster = search->cluster;
    struct priority_demand demand;
    struct node_search s = {search, cluster, .max_priority = INT64_MAX};
    if (!search->strategy) {
        TRY(priority_demand_init(&demand, search));
        s.demand = &demand;
        s.max_priority = demand.max_priority;
    }
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        s.has_relative_fixed_filter |= f->relative && filter_is_fixed(f, s.max_priority);
    if (!(s.cache = cost_cache_open(class, search, s.max_priority)))
        return STOW_ENOMEM;
    stow_status status = search_and_confirm(&s, node, outcome);
    cost_cache_close(s.cache, search);
    return status;
}
