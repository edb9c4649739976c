/* Builds the index of evictable tasks, one node at a time. */
#include "sched/preempt/evictable.h"

#include "base/core/error.h"
#include "sched/preempt/by_priority.h"
#include "sched/preempt/candidates.h"

#include <assert.h>

enum {
    /* A reader of fewer nodes of a block is not worth filling an empty index for. */
    MIN_LANES_TO_FILL = 8
};

static void evictable_free(struct cache_table *table)
{
    struct evictable *index = (struct evictable *)table;
    for (size_t node = 0; index->nodes && node < index->node_slots; node++) {
        free(index->nodes[node].tasks);
        vec_free(&index->nodes[node].last_listed);
    }
    free(index->nodes);
    free(index->indexed_up_to);
    vec_free(&index->listed);
    free(index->levels);
    map_free(&index->unindexed_budgets);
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
    index->indexed_up_to = calloc(index->node_slots, sizeof *index->indexed_up_to);
    if (!index->nodes || !index->indexed_up_to) {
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

/* Frees the tasks and the levels, and sizes the levels for the resources. */
static bool resize(struct evictable *index)
{
    assert(index->node_slots);
    for (size_t node = 0; node < index->node_slots; node++) {
        free(index->nodes[node].tasks);
        vec_free(&index->nodes[node].last_listed);
        index->nodes[node] = (struct evictable_node){0};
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
    bool needs_resize = add_resources(index, class) || !index->levels;
    if (needs_resize && !resize(index))
        return NULL;
    if (needs_resize || !journal_reaches(journal, index->position)) {
        for (size_t node = 0; node < index->node_slots; node++)
            index->indexed_up_to[node] = INT64_MIN;
        map_free(&index->unindexed_budgets);
        index->is_empty = true;
    } else {
        for (uint64_t at = index->position; at < journal->head; at++)
            index->indexed_up_to[journal_node(journal, at)] = INT64_MIN;
    }
    index->position = journal_bookmark(journal);
    /* The index grows with the tasks and not with the classes, so it is not charged to the budget.
     * On a very large cluster, it and a class's costs would otherwise push each other out. */
    cache_touch_table(&cluster->cache, &index->table, 0);
    return index;
}

static inline struct victim as_victim(const struct evictable_task *task)
{
    return (struct victim){task->task, task->breaks_budget, task->priority, task->started,
                           task->arrival};
}

static inline bool is_evicted_before(const struct evictable_task *a, const struct evictable_task *b)
{
    struct victim first = as_victim(a), second = as_victim(b);
    return by_priority_is_more_important(&second, &first);
}

static inline void add_amounts(const struct evictable *index, const struct amount *amounts,
                               int64_t *row)
{
    EACH_AMOUNT (i, amounts)
        if (index->slot_of[amounts[i].resource] != NOT_INDEXED)
            row[index->slot_of[amounts[i].resource]] += amounts[i].value;
}

static inline void add_to_level(struct level_amounts *level, int64_t amount, int64_t started)
{
    int64_t largest = level->largest, smaller = amount < largest ? amount : largest;
    level->sum += amount;
    level->second_largest = smaller > level->second_largest ? smaller : level->second_largest;
    level->largest_started = amount > largest ? started : level->largest_started;
    level->largest = amount > largest ? amount : largest;
}

/* Sorts a node's listed tasks, which are all that it has up to `max_priority`, and fills in their
 * amounts and the node's levels. */
static void summarize(struct evictable *index, const struct cluster *cluster, node_id node,
                      int64_t max_priority)
{
    struct evictable_node *indexed = &index->nodes[node];
    size_t width = index->resource_count, levels = 0;
    struct priority_level *level = NULL;
    if (indexed->task_count) {
        SORT_CANDIDATES(struct evictable_task, indexed->tasks, indexed->task_count,
                        is_evicted_before);
        indexed->amounts = (void *)(indexed->tasks + indexed->task_count);
        memset(indexed->amounts, 0, indexed->task_count * width * sizeof *indexed->amounts);
    }
    for (size_t i = 0; i < indexed->task_count; i++) {
        struct evictable_task *entry = &indexed->tasks[i];
        const struct replica_group *group = entry->group;
        LIST(struct grant) grants = entry->has_grants ? task_grants(cluster, entry->task) : NULL;
        entry->budget = group->budgets ? group->budgets[0] : NULL;
        indexed->has_overlapping_budgets |= list_count(group->budgets) > 1;
        int64_t *row = indexed->amounts + i * width;
        add_amounts(index, group->spec->requests, row);
        add_amounts(index, group->spec->charges, row);
        EACH (g, grants)
            add_amounts(index, grants[g]->charges, row);
        if (!level || (level->priority != entry->priority && levels < MAX_PRIORITY_LEVELS)) {
            const struct priority_level *below = level;
            level = evictable_level(index, node, levels++);
            if (below)
                memcpy(level, below, index->level_bytes);
            else
                memset(level, 0, index->level_bytes);
            level->priority = entry->priority;
            level->latest_start = entry->started;
        }
        for (size_t slot = 0; slot < width; slot++)
            add_to_level(&level->amounts[slot], row[slot], entry->started);
    }
    if (levels < MAX_PRIORITY_LEVELS)
        evictable_level(index, node, levels)->priority = INT64_MAX;
    index->indexed_up_to[node] = max_priority;
}

/* Empties a node's entry, and makes room in it for `count` tasks. */
static bool clear_node(struct evictable *index, node_id node, uint32_t count)
{
    struct evictable_node *indexed = &index->nodes[node];
    index->indexed_up_to[node] = indexed->disruptions_up_to = INT64_MIN;
    indexed->task_count = 0;
    indexed->has_overlapping_budgets = false;
    if (indexed->capacity >= count)
        return true;
    void *memory =
        malloc(count * (sizeof *indexed->tasks + index->resource_count * sizeof *indexed->amounts));
    if (!memory)
        return false;
    free(indexed->tasks);
    indexed->tasks = memory;
    indexed->capacity = count;
    return true;
}

static inline void list_task(struct evictable_node *indexed, const struct cluster *cluster,
                             task_id id, int64_t priority)
{
    const struct task *task = task_at(cluster, id);
    indexed->tasks[indexed->task_count++] = (struct evictable_task){
        priority, task->started, task->arrival, {task->group}, id, .has_grants = task->has_grants};
}

__attribute__((always_inline)) static inline void prefetch_task(const struct cluster *cluster,
                                                                task_id id)
{
    __builtin_prefetch(&task_at(cluster, id)->group);
    __builtin_prefetch(&task_at(cluster, id)->on_node);
}

/* Lists all the tasks of some nodes, without their priorities. It walks the nodes' lists side by
 * side, so that the cache misses overlap. */
static void list_tasks(struct evictable_node *lists, const struct cluster *cluster, node_id first,
                       uint64_t lanes)
{
    task_id next[BLOCK_NODES];
    EACH_BIT (lane, lanes)
        next[lane] = cluster->nodes[first + lane].first_task;
    while (lanes) {
        EACH_BIT (lane, lanes) {
            if (next[lane] == NO_TASK) {
                lanes &= ~BIT(lane);
                continue;
            }
            const struct task *task = task_at(cluster, next[lane]);
            list_task(&lists[lane], cluster, next[lane], 0);
            __builtin_prefetch(&task->group->spec);
            if ((next[lane] = task->on_node.next) != NO_TASK)
                prefetch_task(cluster, next[lane]);
        }
    }
}

static stow_status remember_tasks(struct evictable_node *indexed, const struct evictable_node *list)
{
    indexed->last_listed.count = 0;
    if (!vec_reserve(&indexed->last_listed, list->task_count))
        return STOW_ENOMEM;
    for (size_t i = 0; i < list->task_count; i++)
        vec_put(&indexed->last_listed, list->tasks[i].task);
    return STOW_OK;
}

static stow_status note_unindexed(struct evictable *index, const struct replica_group *group)
{
    EACH (i, group->budgets)
        if (!map_slot(&index->unindexed_budgets, MAP_KEY(group->budgets[i])))
            return STOW_ENOMEM;
    return STOW_OK;
}

/* Drops a node's listed tasks that are above `max_priority`. Writes the highest priority up to
 * which the node then has all its tasks. */
static stow_status keep_candidates(struct evictable *index, struct evictable_node *indexed,
                                   int64_t max_priority, int64_t *complete_up_to)
{
    uint32_t kept = 0;
    int64_t next_priority = INT64_MAX;
    for (size_t i = 0; i < indexed->task_count; i++) {
        const struct replica_group *group = indexed->tasks[i].group;
        if (group->spec->priority > max_priority) {
            TRY(note_unindexed(index, group));
            if (next_priority > group->spec->priority)
                next_priority = group->spec->priority;
            continue;
        }
        __builtin_prefetch(group->spec->requests);
        indexed->tasks[kept] = indexed->tasks[i];
        indexed->tasks[kept++].priority = group->spec->priority;
    }
    indexed->task_count = kept;
    *complete_up_to = next_priority - 1;
    return STOW_OK;
}

/* Indexing mostly waits for memory, on the way from a task to its group, its spec and its requests.
 * So each pass takes one of those steps for all the tasks, and prefetches for the next. */
static stow_status index_nodes(struct evictable *index, const struct cluster *cluster,
                               node_id first, uint64_t lanes, int64_t max_priority)
{
    size_t total = 0;
    EACH_BIT (lane, lanes) {
        /* Most of these tasks are still on the node, and its list would lead to them one by one. */
        const struct evictable_node *old = &index->nodes[first + lane];
        EACH_IN (i, &old->last_listed)
            prefetch_task(cluster, old->last_listed.at[i]);
        total += cluster->nodes[first + lane].task_count;
    }
    if (!vec_reserve(&index->listed, total + 1))
        return STOW_ENOMEM;
    struct evictable_node lists[BLOCK_NODES];
    struct evictable_task *next = index->listed.at;
    EACH_BIT (lane, lanes) {
        lists[lane] = (struct evictable_node){.tasks = next};
        next += cluster->nodes[first + lane].task_count;
    }
    list_tasks(lists, cluster, first, lanes);
    for (size_t i = 0; i < total; i++) {
        __builtin_prefetch(index->listed.at[i].group->budgets);
        __builtin_prefetch(&index->listed.at[i].group->spec->priority);
    }
    EACH_BIT (lane, lanes)
        TRY(remember_tasks(&index->nodes[first + lane], &lists[lane]));
    int64_t complete_up_to[BLOCK_NODES];
    EACH_BIT (lane, lanes)
        TRY(keep_candidates(index, &lists[lane], max_priority, &complete_up_to[lane]));
    EACH_BIT (lane, lanes) {
        node_id node = first + (node_id)lane;
        struct evictable_node *indexed = &index->nodes[node];
        if (!clear_node(index, node, lists[lane].task_count))
            return STOW_ENOMEM;
        for (; indexed->task_count < lists[lane].task_count; indexed->task_count++)
            indexed->tasks[indexed->task_count] = lists[lane].tasks[indexed->task_count];
        summarize(index, cluster, node, complete_up_to[lane]);
    }
    return STOW_OK;
}

/* The replica groups that have bound tasks of the lowest priority. */
struct lowest_groups {
    const struct replica_group **at;
    size_t count, capacity;
    int64_t next_priority; /* the lowest of all other bound tasks */
};

static stow_status find_lowest_groups(struct evictable *index, const struct cluster *cluster,
                                      struct lowest_groups *out)
{
    const struct replica_group *group;
    for (size_t cursor = 0; (group = map_next_pointer(&cluster->groups.by_key, &cursor));) {
        if (group->first_bound == NO_TASK)
            continue;
        int64_t priority = group->spec->priority;
        if (priority == cluster->lowest_priority) {
            if (!vec_push(out, group))
                return STOW_ENOMEM;
            continue;
        }
        out->next_priority = priority < out->next_priority ? priority : out->next_priority;
        TRY(note_unindexed(index, group));
    }
    return STOW_OK;
}

/* Fills an empty index from some groups. A group's tasks lie close together in memory, so this is
 * many times faster than following each node's list. */
static stow_status index_groups(struct evictable *index, const struct cluster *cluster,
                                const struct lowest_groups *groups, uint32_t *counts)
{
    EACH_IN (i, groups)
        for (task_id id = groups->at[i]->first_bound; id != NO_TASK;
             id = task_at(cluster, id)->in_group.next)
            counts[task_at(cluster, id)->node]++;
    for (node_id node = 0; node < index->node_slots; node++)
        if (!clear_node(index, node, counts[node]))
            return STOW_ENOMEM;
    EACH_IN (i, groups)
        for (task_id id = groups->at[i]->first_bound; id != NO_TASK;
             id = task_at(cluster, id)->in_group.next)
            list_task(&index->nodes[task_at(cluster, id)->node], cluster, id,
                      cluster->lowest_priority);
    for (node_id node = 0; node < index->node_slots; node++)
        summarize(index, cluster, node, groups->next_priority - 1);
    return STOW_OK;
}

static stow_status index_lowest_priority(struct evictable *index, const struct cluster *cluster)
{
    struct lowest_groups groups = {.next_priority = INT64_MAX};
    uint32_t *counts = calloc(index->node_slots, sizeof *counts);
    stow_status status = counts ? find_lowest_groups(index, cluster, &groups) : STOW_ENOMEM;
    if (status == STOW_OK)
        status = index_groups(index, cluster, &groups, counts);
    index->is_empty = status != STOW_OK;
    free(counts);
    vec_free(&groups);
    return status;
}

stow_status evictable_update(struct evictable *index, const struct cluster *cluster, node_id block,
                             uint64_t lanes, int64_t max_priority)
{
    if (index->is_empty && bits_count(lanes) >= MIN_LANES_TO_FILL)
        TRY(index_lowest_priority(index, cluster));
    node_id first = block * BLOCK_NODES;
    uint64_t outdated = 0;
    EACH_BIT (lane, lanes)
        outdated |= (uint64_t)(index->indexed_up_to[first + lane] < max_priority) << lane;
    return outdated ? index_nodes(index, cluster, first, outdated, max_priority) : STOW_OK;
}

bool evictable_sum(const struct evictable *index, node_id node, int64_t max_priority, int64_t *sums)
{
    const struct evictable_node *indexed = &index->nodes[node];
    size_t width = index->resource_count, levels = 0;
    while (levels < MAX_PRIORITY_LEVELS &&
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
