/* Creates a task class's cache of eviction costs, and finds what is out of date in it. */
#include "sched/preempt/cost_cache.h"

enum {
    /* Budget checks of nodes that have since changed pile up while no budget changes. At this many
     * for each node, the cache starts again. */
    MAX_CHECKS_PER_NODE = 8,
    /* Starting again costs about as much as reading this many entries of the journal for each
     * block, and this many more for each block that has a state. */
    ENTRIES_PER_BLOCK = 8,
    ENTRIES_PER_USED_BLOCK = 256,
};

static void cost_cache_free(struct cache_table *table)
{
    struct cost_cache *cache = (struct cost_cache *)table;
    for (size_t i = 0; i < cache->block_count; i++)
        free(cache->blocks[i].state);
    vec_free(&cache->costs);
    vec_free(&cache->checks);
    free(cache);
}

static struct cost_cache *cost_cache_create(struct cluster *cluster, struct task_class *class)
{
    struct cost_cache *cache =
        calloc(1, sizeof *cache + cluster->block_count * sizeof *cache->blocks);
    if (!cache)
        return NULL;
    cache->table.release = cost_cache_free;
    cache->block_count = cluster->block_count;
    cache->fixed_filters = SIZE_MAX; /* so that every node starts as stale */
    cache_add_table(&cluster->cache, &cache->table, &class->eviction_costs);
    return cache;
}

static size_t cost_cache_bytes(const struct cost_cache *cache)
{
    return cache->block_count * sizeof *cache->blocks +
           cache->blocks_in_use * sizeof(struct cost_block) +
           cache->costs.capacity * sizeof *cache->costs.at +
           cache->checks.capacity * sizeof *cache->checks.at;
}

stow_status cost_cache_store(struct cost_cache *cache, node_id node,
                             const struct eviction_cost *cost)
{
    struct cost_block *block = cache->blocks[node / BLOCK_NODES].state;
    uint32_t *position = &block->cost_of[node % BLOCK_NODES];
    if (!*position) {
        if (!vec_reserve(&cache->costs, cache->costs.count + 1))
            return STOW_ENOMEM;
        *position = (uint32_t)++cache->costs.count;
    }
    cache->costs.at[*position - 1] = *cost;
    block->has_cost |= BIT(node);
    return STOW_OK;
}

/* Returns the total of changes to the counters that make one node's fit depend on other nodes. */
static uint64_t counter_changes(const struct task_class *class)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < class->filter_input_count; i++)
        sum += class->inputs[i].counter ? class->inputs[i].counter->changes : 0;
    return sum;
}

/* Marks the nodes whose budget checks no longer hold, and drops the checks of all stale nodes. */
static void repeat_budget_checks(struct cost_cache *cache, const struct cluster *cluster)
{
    size_t kept = 0;
    EACH_IN (i, &cache->checks) {
        struct budget_check check = cache->checks.at[i];
        if (cache->blocks[check.node / BLOCK_NODES].stale & BIT(check.node) ||
            !budget_check_holds(cluster, check))
            cost_cache_mark(cache, check.node);
        else
            cache->checks.at[kept++] = check;
    }
    cache->checks.count = kept;
}

/* Returns whether the journal has the changes, and reading them costs less than starting again. */
static bool is_worth_catching_up(const struct cost_cache *cache, const struct journal *journal)
{
    return journal_reaches(journal, cache->position) &&
           journal->head - cache->position <= ENTRIES_PER_BLOCK * cache->block_count +
                                                  ENTRIES_PER_USED_BLOCK * cache->blocks_in_use;
}

static void mark_stale(struct cost_cache *cache, const struct victim_search *search,
                       int64_t max_priority)
{
    struct cluster *cluster = search->cluster;
    const struct task_class *class = search->class;
    uint64_t strategy_serial = search->strategy ? search->strategy->serial : 0;
    /* A filter can stop being fixed but never start, so an equal count means the same filters. */
    size_t fixed_filters = 0;
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        fixed_filters += filter_is_fixed(f, max_priority);
    bool all = cache->strategy_serial != strategy_serial || cache->fixed_filters != fixed_filters ||
               cache->checks.count > (size_t)MAX_CHECKS_PER_NODE * cluster_slot_count(cluster) ||
               !is_worth_catching_up(cache, &cluster->journal);
    bool budgets = cache->budget_changes != cluster->budget_changes;
    bool counters = class->reads_everything || cache->counter_changes != counter_changes(class);
    for (size_t i = 0; (all || budgets || counters) && i < cluster->block_count; i++) {
        struct cost_block *block = cache->blocks[i].state;
        cache->blocks[i].stale |= all ? UINT64_MAX : 0;
        if (!block)
            continue;
        cache->blocks[i].stale |= (budgets ? block->budgeted : 0) | (counters ? block->counted : 0);
        block->has_allowed &= !counters;
    }
    for (uint64_t at = cache->position; !all && at < cluster->journal.head; at++)
        cost_cache_mark(cache, journal_node(&cluster->journal, at));
    /* The effect of a hold depends on which task asks and when, and its holder may be bound
     * elsewhere by now. So held nodes are always searched again. */
    EACH_IN (i, &cluster->holders)
        cost_cache_mark(cache, task_at(cluster, cluster->holders.at[i])->held_node);
    if (all || budgets)
        repeat_budget_checks(cache, cluster);
    cache->position = journal_bookmark(&cluster->journal);
    cache->budget_changes = cluster->budget_changes;
    cache->strategy_serial = strategy_serial;
    cache->fixed_filters = fixed_filters;
}

struct cost_cache *cost_cache_open(struct task_class *class, const struct victim_search *search,
                                   int64_t max_priority)
{
    struct cost_cache *cache = (struct cost_cache *)class->eviction_costs;
    if (cache || (cache = cost_cache_create(search->cluster, class)))
        mark_stale(cache, search, max_priority);
    return cache;
}

void cost_cache_close(struct cost_cache *cache, const struct victim_search *search)
{
    /* The dry runs changed the counters but also restored them, so those changes do not count. */
    cache->counter_changes = counter_changes(search->class);
    cache_touch_table(&search->cluster->cache, &cache->table, cost_cache_bytes(cache));
}
