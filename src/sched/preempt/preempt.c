/* Each task class caches the eviction cost of every node, and the cheapest node of each node block.
 * The journal shows which costs are out of date, so the next replica searches only the nodes that
 * have changed. The exception is a filter that counts tasks across nodes, such as a zone spread: a
 * change to its counts makes every cost stale. */
#include "sched/preempt/preempt.h"

#include "base/core/error.h"
#include "sched/engine/choose.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/hold.h"
#include "sched/engine/workspace.h"

/* The cached state of one node block. Each set has one bit for each node. */
struct cost_block {
    uint64_t has_cost; /* nodes where eviction works */
    uint64_t stale;    /* nodes to search again */
    uint64_t budgeted; /* nodes whose cost depends on a disruption budget */
    node_id cheapest;
};

struct cost_cache {
    struct cache_table table;
    uint64_t position; /* how far the journal has been read */
    uint64_t budget_changes, counter_changes, strategy_serial;
    struct eviction_cost *costs;
    struct cost_block *blocks;
};

static void cost_cache_free(struct cache_table *table)
{
    struct cost_cache *cache = (struct cost_cache *)table;
    free(cache->costs);
    free(cache->blocks);
    free(cache);
}

static struct cost_cache *cost_cache_create(struct cluster *cluster, struct task_class *class)
{
    struct cost_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return NULL;
    cache->table.release = cost_cache_free;
    cache->costs = malloc(cluster_slot_count(cluster) * sizeof *cache->costs);
    cache->blocks = calloc(cluster->block_count, sizeof *cache->blocks);
    if (!cache->costs || !cache->blocks) {
        cost_cache_free(&cache->table);
        return NULL;
    }
    for (size_t block = 0; block < cluster->block_count; block++)
        cache->blocks[block] = (struct cost_block){.stale = UINT64_MAX, .cheapest = NO_NODE};
    cache->position = cluster->journal.head;
    cache_add_table(&cluster->cache, &cache->table, &class->eviction_costs);
    return cache;
}

/* Returns the total of changes to the counters that make one node's fit depend on other nodes. */
static uint64_t counter_changes(const struct task_class *class)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < class->filter_input_count; i++)
        sum += class->inputs[i].counter ? class->inputs[i].counter->changes : 0;
    return sum;
}

static void mark_node(struct cost_cache *cache, node_id node)
{
    cache->blocks[node / BLOCK_NODES].stale |= BIT(node);
}

static void mark_stale(struct cost_cache *cache, const struct victim_search *search)
{
    struct cluster *cluster = search->cluster;
    const struct task_class *class = search->class;
    uint64_t strategy_serial = search->strategy ? search->strategy->serial : 0;
    bool all = cache->strategy_serial != strategy_serial || class->reads_everything ||
               cache->counter_changes != counter_changes(class) ||
               !journal_reaches(&cluster->journal, cache->position);
    bool budgets = cache->budget_changes != cluster->budget_changes;
    for (size_t block = 0; (all || budgets) && block < cluster->block_count; block++)
        cache->blocks[block].stale |= all ? UINT64_MAX : cache->blocks[block].budgeted;
    for (uint64_t at = cache->position; !all && at < cluster->journal.head; at++)
        mark_node(cache, journal_node(&cluster->journal, at));
    /* The effect of a hold depends on which task asks and when, and its holder may be bound
     * elsewhere by now. So held nodes are always searched again. */
    EACH_IN (i, &cluster->holders)
        mark_node(cache, task_at(cluster, cluster->holders.at[i])->held_node);
    cache->position = journal_bookmark(&cluster->journal);
    cache->budget_changes = cluster->budget_changes;
    cache->strategy_serial = strategy_serial;
}

/* Returns the node with the lower cost, or `a` in a tie. Either may be NO_NODE. Otherwise `b` must
 * have the higher id. */
static node_id cheaper(const struct cost_cache *cache, node_id a, node_id b)
{
    if (a == NO_NODE || b == NO_NODE)
        return a == NO_NODE ? b : a;
    const int64_t *x = cache->costs[a].entries, *y = cache->costs[b].entries;
    for (size_t i = 0; i < COUNT_OF(cache->costs->entries); i++)
        if (x[i] != y[i])
            return x[i] < y[i] ? a : b;
    return a;
}

/* Prefetches the nodes' tasks. It walks their lists side by side, so that the cache misses
 * overlap. */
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

static stow_status refresh_block(struct cost_cache *cache, struct victim_search *search,
                                 node_id index)
{
    struct cost_block *block = &cache->blocks[index];
    block->has_cost &= ~block->stale;
    block->budgeted &= ~block->stale;
    prefetch_tasks(search->cluster, index, block->stale & search->cluster->present[index]);
    EACH_BIT (lane, block->stale & search->cluster->present[index]) {
        node_id node = index * BLOCK_NODES + (node_id)lane;
        enum victim_outcome outcome;
        TRY(victims_find(search, node, &outcome));
        block->budgeted |= search->has_budgets ? BIT(lane) : 0;
        if (outcome == VICTIMS_FOUND) {
            block->has_cost |= BIT(lane);
            cache->costs[node] = search->cost;
        }
    }
    block->stale = 0;
    block->cheapest = NO_NODE;
    EACH_BIT (lane, block->has_cost)
        block->cheapest = cheaper(cache, block->cheapest, index * BLOCK_NODES + (node_id)lane);
    return STOW_OK;
}

static node_id best_scored_node(const struct cost_cache *cache, const struct victim_search *search)
{
    struct workspace *work = search->cluster->cache.workspace;
    work->count = 0;
    for (node_id block = 0; block < search->cluster->block_count; block++) {
        EACH_BIT (lane, cache->blocks[block].has_cost) {
            node_id node = block * BLOCK_NODES + (node_id)lane;
            workspace_add(work, node, 1, cost_as_score(&cache->costs[node]));
        }
    }
    return workspace_best_node(search->cluster, search->class, 1);
}

static stow_status cheapest_node(struct cost_cache *cache, struct victim_search *search,
                                 node_id *out)
{
    *out = NO_NODE;
    for (node_id block = 0; block < search->cluster->block_count; block++) {
        if (cache->blocks[block].stale)
            TRY(refresh_block(cache, search, block));
        *out = cheaper(cache, *out, cache->blocks[block].cheapest);
    }
    if (search->strategy && search->strategy->ranks_nodes_by_score)
        *out = best_scored_node(cache, search);
    return STOW_OK;
}

/* Finds the best node and its victims. A strategy's cost may also depend on evictions on other
 * nodes, so the winner's cost is recomputed, and the choice repeats if it has changed. */
static stow_status search_all(struct victim_search *search, struct task_class *class, node_id *node,
                              enum victim_outcome *outcome)
{
    struct cluster *cluster = search->cluster;
    struct cost_cache *cache = (struct cost_cache *)class->eviction_costs;
    if (!cache && !(cache = cost_cache_create(cluster, class)))
        return STOW_ENOMEM;
    cache_touch_table(&cluster->cache, &cache->table,
                      cluster_slot_count(cluster) * sizeof *cache->costs);
    mark_stale(cache, search);
    for (;; mark_node(cache, *node)) {
        *outcome = VICTIMS_NONE;
        TRY(cheapest_node(cache, search, node));
        if (*node == NO_NODE)
            break;
        TRY(victims_find(search, *node, outcome));
        if (*outcome == VICTIMS_FOUND &&
            memcmp(&search->cost, &cache->costs[*node], sizeof search->cost) == 0)
            break;
    }
    /* The dry runs changed the counters but also restored them, so those changes do not count. */
    cache->counter_changes = counter_changes(class);
    return STOW_OK;
}

static stow_status find_node_and_victims(struct victim_search *search, struct task_class *class,
                                         struct decision *out)
{
    enum victim_outcome outcome = VICTIMS_NONE;
    node_id node = task_at(search->cluster, search->task)->held_node;
    search->only_terminating = true;
    if (node != NO_NODE)
        TRY(victims_find(search, node, &outcome));
    search->only_terminating = false;
    if (outcome != VICTIMS_FOUND)
        TRY(search_all(search, class, &node, &outcome));
    if (outcome != VICTIMS_FOUND)
        return STOW_OK;
    if (!vec_reserve(&out->victims, search->victims.count))
        return STOW_ENOMEM;
    EACH_IN (i, &search->victims)
        vec_put(&out->victims, search->victims.at[i].task);
    out->node = node;
    return STOW_OK;
}

static bool has_lower_priority_tasks(const struct cluster *cluster, const struct spec *spec)
{
    const struct eviction_policy *policy = spec->profile->eviction;
    return policy && cluster->lowest_priority <= spec->priority - policy->priority_gap;
}

bool preempt_is_possible(const struct cluster *cluster, const struct spec *spec)
{
    return spec->may_preempt && has_lower_priority_tasks(cluster, spec);
}

stow_status preempt_find_with(struct cluster *cluster, task_id task,
                              struct victim_strategy *strategy, struct decision *out)
{
    out->node = NO_NODE;
    out->victims.count = 0;
    if (!cluster->node_count ||
        (!strategy && !preempt_is_possible(cluster, task_spec(cluster, task))))
        return STOW_OK;
    struct task_class *class;
    TRY(task_class_of(cluster, task, &class));
    struct victim_search search = {
        .cluster = cluster, .class = class, .task = task, .strategy = strategy};
    stow_status status = find_node_and_victims(&search, class, out);
    victim_search_free(&search);
    return status;
}

stow_status preempt_find(struct cluster *cluster, task_id task, struct decision *out)
{
    return preempt_find_with(cluster, task, NULL, out);
}

stow_status choose_node_or_preempt(struct cluster *cluster, task_id task, struct decision *out)
{
    out->victims.count = 0;
    TRY(choose_node(cluster, task, &out->node));
    return out->node == NO_NODE ? preempt_find(cluster, task, out) : STOW_OK;
}

void decision_free(struct decision *decision)
{
    vec_free(&decision->victims);
}

task_id preempt_displaced_holder(const struct cluster *cluster, task_id task, node_id node)
{
    task_id id = cluster->nodes[node].first_holder;
    while (id != NO_TASK &&
           (task_spec(cluster, id)->priority >= task_spec(cluster, task)->priority ||
            hold_blocks(cluster, id, task)))
        id = task_next_holder(cluster, id);
    return id;
}

stow_status preempt_tally(struct cluster *cluster, const struct task_class *class, task_id task,
                          struct preemption_tally *tally)
{
    uint64_t *resolvable = calloc(cluster->block_count, sizeof *resolvable);
    if (!resolvable)
        return STOW_ENOMEM;
    struct victim_search search = {cluster, class, task, .rejected_node_counts = tally->refusals};
    stow_status status = diagnose_nodes(cluster, class, task, NULL, resolvable);
    bool any_candidates = has_lower_priority_tasks(cluster, class->spec);
    tally->no_help = cluster->node_count;
    tally->no_victims = 0;
    for (node_id block = 0; status == STOW_OK && block < cluster->block_count; block++) {
        tally->no_help -= bits_count(resolvable[block]);
        EACH_BIT (lane, resolvable[block]) {
            enum victim_outcome outcome = VICTIMS_NONE;
            if (any_candidates && status == STOW_OK)
                status = victims_find(&search, block * BLOCK_NODES + (node_id)lane, &outcome);
            tally->no_victims += outcome == VICTIMS_NONE;
        }
    }
    victim_search_free(&search);
    free(resolvable);
    return status;
}
