/* Builds the index of evictable tasks, one node at a time. */
#include "sched/preempt/evictable.h"

#include "base/core/error.h"
#include "sched/preempt/candidates.h"

static void evictable_free(struct cache_table *table)
{
    struct evictable *index = (struct evictable *)table;
    for (size_t node = 0; index->nodes && node < index->node_slots; node++)
        free(index->nodes[node].tasks);
    free(index->nodes);
    free(index->levels);
    free(index);
}

static struct evictable *evictable_create(struct cluster *cluster)
{
    struct evictable *index = calloc(1, sizeof *index);
    if (!index)
        return NULL;
    index->table.release = evictable_free;
    index->node_slots = cluster_slot_count(cluster);
    index->nodes = calloc(index->node_slots, sizeof *index->nodes);
    if (!index->nodes) {
        evictable_free(&index->table);
        return NULL;
    }
    memset(index->slot_of, NOT_INDEXED, sizeof index->slot_of);
    cache_add_table(&cluster->cache, &index->table, &cluster->cache.evictable);
    return index;
}

/* Gives the class's requests slots while there are any. Returns whether it has added one. */
static bool add_resources(struct evictable *index, const struct task_class *class)
{
    size_t before = index->resource_count;
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        const struct resource *resource = f->subject;
        if (f->is_request && index->slot_of[resource->number] == NOT_INDEXED &&
            index->resource_count < MAX_INDEXED_RESOURCES)
            index->slot_of[resource->number] = (uint8_t)index->resource_count++;
    }
    return index->resource_count > before;
}

/* Empties the index, and sizes its levels for its resources. */
static bool reset(struct evictable *index)
{
    for (size_t node = 0; node < index->node_slots; node++) {
        free(index->nodes[node].tasks);
        index->nodes[node] = (struct evictable_node){INT64_MIN};
    }
    struct priority_level *level;
    index->level_bytes = sizeof *level + index->resource_count * sizeof *level->amounts;
    free(index->levels);
    index->levels = malloc(MAX_PRIORITY_LEVELS * index->node_slots * index->level_bytes);
    return index->levels != NULL;
}

struct evictable *evictable_get(struct cluster *cluster, const struct task_class *class)
{
    struct evictable *index = (struct evictable *)cluster->cache.evictable;
    if (!index && !(index = evictable_create(cluster)))
        return NULL;
    struct journal *journal = &cluster->journal;
    if (add_resources(index, class) || !index->levels) {
        if (!reset(index))
            return NULL;
    } else if (!journal_reaches(journal, index->position)) {
        for (size_t node = 0; node < index->node_slots; node++)
            index->nodes[node].max_priority = INT64_MIN;
    } else {
        for (uint64_t at = index->position; at < journal->head; at++)
            index->nodes[journal_node(journal, at)].max_priority = INT64_MIN;
    }
    index->position = journal_bookmark(journal);
    /* The index grows with the tasks and not with the classes, so it is not charged to the budget.
     * On a very large cluster, it and a class's costs would otherwise push each other out. */
    cache_touch_table(&cluster->cache, &index->table, 0);
    return index;
}

static inline bool is_less_important(const struct evictable_task *a, const struct evictable_task *b)
{
    if (a->priority != b->priority)
        return a->priority < b->priority;
    return a->started != b->started ? a->started > b->started : a->arrival > b->arrival;
}

static void sort_tasks(struct evictable_task *tasks, size_t count)
{
    for (size_t gap = sort_first_gap(count); gap; gap = sort_next_gap(gap)) {
        for (size_t i = gap; i < count; i++) {
            struct evictable_task moving = tasks[i];
            size_t at = i;
            for (; at >= gap && is_less_important(&moving, &tasks[at - gap]); at -= gap)
                tasks[at] = tasks[at - gap];
            tasks[at] = moving;
        }
    }
}

static inline void add_amounts(const struct evictable *index, const struct amount *amounts,
                               int64_t *row)
{
    EACH_AMOUNT (i, amounts)
        if (index->slot_of[amounts[i].resource] != NOT_INDEXED)
            row[index->slot_of[amounts[i].resource]] += amounts[i].value;
}

/* Fills in the amounts and the levels of a node whose tasks are sorted. */
static void summarize(struct evictable *index, const struct cluster *cluster, node_id node)
{
    struct evictable_node *indexed = &index->nodes[node];
    size_t width = index->resource_count;
    struct priority_level *level = NULL;
    memset(indexed->amounts, 0, indexed->task_count * width * sizeof *indexed->amounts);
    for (size_t i = 0; i < indexed->task_count; i++) {
        struct evictable_task *entry = &indexed->tasks[i];
        const struct replica_group *group = entry->group;
        LIST(struct grant) grants =
            entry->has_grants ? task_at(cluster, entry->task)->grants : NULL;
        entry->budget = group->budgets ? group->budgets[0] : NULL;
        indexed->has_overlapping_budgets |= list_count(group->budgets) > 1;
        int64_t *row = indexed->amounts + i * width;
        add_amounts(index, group->spec->requests, row);
        add_amounts(index, group->spec->charges, row);
        EACH (g, grants)
            add_amounts(index, grants[g]->charges, row);
        if (!level ||
            (level->priority != entry->priority && indexed->level_count < MAX_PRIORITY_LEVELS)) {
            const struct priority_level *below = level;
            level = evictable_level(index, node, indexed->level_count++);
            if (below)
                memcpy(level, below, index->level_bytes);
            else
                memset(level, 0, index->level_bytes);
            level->priority = entry->priority;
            level->latest_start = entry->started;
        }
        for (size_t slot = 0; slot < width; slot++) {
            int64_t largest = level->amounts[slot].largest;
            level->amounts[slot].sum += row[slot];
            level->amounts[slot].largest = row[slot] > largest ? row[slot] : largest;
        }
    }
}

/* Empties a node's entry, and makes room in it for all of the node's tasks. */
static bool clear_node(struct evictable *index, const struct cluster *cluster, node_id node)
{
    struct evictable_node *indexed = &index->nodes[node];
    uint32_t most = cluster->nodes[node].task_count;
    /* Most of these tasks are still on the node, and its list would lead to them one by one. */
    for (size_t i = 0; i < indexed->task_count; i++) {
        __builtin_prefetch(&task_at(cluster, indexed->tasks[i].task)->group);
        __builtin_prefetch(&task_at(cluster, indexed->tasks[i].task)->on_node);
    }
    indexed->task_count = indexed->level_count = 0;
    indexed->has_overlapping_budgets = false;
    indexed->disruptions_up_to = INT64_MIN;
    if (indexed->capacity >= most)
        return true;
    size_t capacity = (size_t)most + 2;
    void *memory = malloc(
        capacity * (sizeof *indexed->tasks + index->resource_count * sizeof *indexed->amounts));
    if (!memory)
        return false;
    free(indexed->tasks);
    indexed->tasks = memory;
    indexed->capacity = (uint32_t)capacity;
    return true;
}

/* Lists all the tasks of some nodes, without their priorities. It walks the nodes' lists side by
 * side, so that the cache misses overlap. */
static void list_tasks(struct evictable *index, const struct cluster *cluster, node_id first,
                       uint64_t lanes)
{
    task_id next[BLOCK_NODES];
    EACH_BIT (lane, lanes)
        next[lane] = cluster->nodes[first + lane].first_task;
    while (lanes) {
        EACH_BIT (lane, lanes) {
            struct evictable_node *indexed = &index->nodes[first + lane];
            if (next[lane] == NO_TASK) {
                lanes &= ~BIT(lane);
                continue;
            }
            const struct task *task = task_at(cluster, next[lane]);
            indexed->tasks[indexed->task_count++] =
                (struct evictable_task){.started = task->started,
                                        .arrival = task->arrival,
                                        .group = task->group,
                                        .task = next[lane],
                                        .has_grants = task->grants != NULL};
            __builtin_prefetch(&task->group->spec);
            if ((next[lane] = task->on_node.next) != NO_TASK) {
                __builtin_prefetch(&task_at(cluster, next[lane])->group);
                __builtin_prefetch(&task_at(cluster, next[lane])->on_node);
            }
        }
    }
}

/* Drops a node's listed tasks that are above `max_priority`. */
static void keep_candidates(struct evictable_node *indexed, int64_t max_priority)
{
    uint32_t kept = 0;
    for (size_t i = 0; i < indexed->task_count; i++) {
        const struct replica_group *group = indexed->tasks[i].group;
        __builtin_prefetch(group->spec->requests);
        __builtin_prefetch(group->budgets);
        indexed->tasks[kept] = indexed->tasks[i];
        indexed->tasks[kept].priority = group->spec->priority;
        kept += group->spec->priority <= max_priority;
    }
    indexed->task_count = kept;
}

/* Indexing mostly waits for memory, on the way from a task to its group, its spec and its requests.
 * So each pass takes one of those steps for all the tasks, and prefetches for the next. */
static stow_status index_nodes(struct evictable *index, const struct cluster *cluster,
                               node_id first, uint64_t lanes, int64_t max_priority)
{
    struct evictable_node *nodes = index->nodes + first;
    EACH_BIT (lane, lanes) {
        nodes[lane].max_priority = INT64_MIN;
        if (!clear_node(index, cluster, first + (node_id)lane))
            return STOW_ENOMEM;
    }
    list_tasks(index, cluster, first, lanes);
    EACH_BIT (lane, lanes) {
        for (size_t i = 0; i < nodes[lane].task_count; i++) {
            __builtin_prefetch(&nodes[lane].tasks[i].group->spec->requests);
            __builtin_prefetch(&nodes[lane].tasks[i].group->spec->priority);
        }
    }
    EACH_BIT (lane, lanes)
        keep_candidates(&nodes[lane], max_priority);
    EACH_BIT (lane, lanes) {
        nodes[lane].max_priority = max_priority;
        if (!nodes[lane].task_count)
            continue;
        nodes[lane].amounts = (void *)(nodes[lane].tasks + nodes[lane].task_count);
        sort_tasks(nodes[lane].tasks, nodes[lane].task_count);
        summarize(index, cluster, first + (node_id)lane);
    }
    return STOW_OK;
}

stow_status evictable_update(struct evictable *index, const struct cluster *cluster, node_id block,
                             uint64_t lanes, int64_t max_priority)
{
    node_id first = block * BLOCK_NODES;
    uint64_t outdated = 0;
    EACH_BIT (lane, lanes)
        outdated |= (uint64_t)(index->nodes[first + lane].max_priority < max_priority) << lane;
    return outdated ? index_nodes(index, cluster, first, outdated, max_priority) : STOW_OK;
}

bool evictable_sum(const struct evictable *index, node_id node, int64_t max_priority, int64_t *sums)
{
    const struct evictable_node *indexed = &index->nodes[node];
    size_t width = index->resource_count, levels = 0;
    while (levels < indexed->level_count &&
           evictable_level(index, node, levels)->priority <= max_priority)
        levels++;
    bool is_exact = levels && levels < MAX_PRIORITY_LEVELS;
    for (size_t slot = 0; slot < width; slot++)
        sums[slot] = is_exact ? evictable_level(index, node, levels - 1)->amounts[slot].sum : 0;
    for (size_t i = 0; levels == MAX_PRIORITY_LEVELS && i < indexed->task_count &&
                       indexed->tasks[i].priority <= max_priority;
         i++)
        for (size_t slot = 0; slot < width; slot++)
            sums[slot] += indexed->amounts[i * width + slot];
    return levels > 0;
}
