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

static void add_amounts(const struct evictable *index, const struct amount *amounts, int64_t *row)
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
        const struct evictable_task *entry = &indexed->tasks[i];
        const struct task *task = task_at(cluster, entry->task);
        int64_t *row = indexed->amounts + i * width;
        add_amounts(index, task->group->spec->requests, row);
        add_amounts(index, task->group->spec->charges, row);
        EACH (g, task->grants)
            add_amounts(index, task->grants[g]->charges, row);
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

static stow_status index_node(struct evictable *index, const struct cluster *cluster, node_id node,
                              int64_t max_priority)
{
    struct evictable_node *indexed = &index->nodes[node];
    uint32_t most = cluster->nodes[node].task_count;
    if (indexed->capacity < most) {
        size_t capacity = (size_t)most + most / 8;
        void *memory = malloc(
            capacity * (sizeof *indexed->tasks + index->resource_count * sizeof *indexed->amounts));
        if (!memory)
            return STOW_ENOMEM;
        free(indexed->tasks);
        indexed->tasks = memory;
        indexed->capacity = (uint32_t)capacity;
    }
    indexed->task_count = indexed->level_count = 0;
    EACH_TASK_ON (id, cluster, node) {
        const struct task *task = task_at(cluster, id);
        int64_t priority = task->group->spec->priority;
        if (priority <= max_priority)
            indexed->tasks[indexed->task_count++] = (struct evictable_task){
                priority, task->started, task->arrival, task->group->budgets, id};
    }
    indexed->max_priority = max_priority;
    indexed->marked_up_to = INT64_MIN;
    if (!indexed->task_count)
        return STOW_OK;
    indexed->amounts = (void *)(indexed->tasks + indexed->task_count);
    sort_tasks(indexed->tasks, indexed->task_count);
    summarize(index, cluster, node);
    return STOW_OK;
}

stow_status evictable_update(struct evictable *index, const struct cluster *cluster, node_id block,
                             uint64_t lanes, int64_t max_priority)
{
    node_id first = block * BLOCK_NODES;
    uint64_t outdated = 0;
    EACH_BIT (lane, lanes)
        outdated |= (uint64_t)(index->nodes[first + lane].max_priority < max_priority) << lane;
    candidates_prefetch(cluster, block, outdated);
    EACH_BIT (lane, outdated)
        TRY(index_node(index, cluster, first + (node_id)lane, max_priority));
    return STOW_OK;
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
