/* Implements bounds and dry runs as arithmetic on a node's shortage: how much of each requested
 * resource the victims must free. */
#include "sched/preempt/priority_cost.h"

#include "base/core/error.h"
#include "sched/preempt/by_priority.h"

stow_status priority_demand_init(struct priority_demand *demand, struct victim_search *search)
{
    const struct task_class *class = search->class;
    demand->search = search;
    demand->index = evictable_get(search->cluster, class);
    if (!demand->index)
        return STOW_ENOMEM;
    demand->max_priority = max_victim_priority(class->spec);
    demand->request_count = 0;
    demand->is_fully_indexed = true;
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        if (!f->is_request)
            continue;
        int64_t number = ((const struct resource *)f->subject)->number;
        size_t slot = demand->index->slot_of[number];
        if (slot == NOT_INDEXED || demand->request_count == MAX_INDEXED_RESOURCES)
            demand->is_fully_indexed = false;
        else
            demand->requests[demand->request_count++] =
                (struct indexed_request){search->cluster->resources.at[number], f->amount, slot};
    }
    return STOW_OK;
}

uint64_t priority_amounts_decide(const struct priority_demand *demand, node_id block,
                                 uint64_t lanes)
{
    struct cluster *cluster = demand->search->cluster;
    const struct task_class *class = demand->search->class;
    struct node_block nodes = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
    if (!demand->is_fully_indexed)
        return 0;
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        if (lanes && !f->is_request && !filter_is_fixed(f, demand->max_priority))
            lanes = f->always_passes_on ? f->always_passes_on(f, &nodes, lanes) : 0;
    EACH_BIT (lane, cluster->holders.count ? lanes : 0)
        if (cluster->nodes[nodes.first + lane].hold_count)
            lanes &= ~BIT(lane);
    return lanes;
}

/* Returns at least how many amounts of at most `largest` it takes to reach `missing`. Both are
 * above 0. It seldom takes a branch, because the outcome would be hard to predict. */
static inline int64_t fewest_victims(int64_t missing, int64_t largest)
{
    return missing / 3 <= largest ? 1 + (missing > largest) + (missing - largest > largest)
                                  : (missing - 1) / largest + 1;
}

/* What it takes to cover a node's shortage with the tasks of one level. */
struct cover {
    int64_t fewest_victims;
    int64_t latest_start; /* of a victim that is enough alone */
};

/* Returns the lanes whose shortage all the tasks of a level would cover, and tightens their
 * `covers`. `is_short` has the lanes that lack each request. */
static uint64_t cover_shortages(const struct priority_demand *demand, node_id first, size_t level,
                                uint64_t lanes, const uint64_t *is_short, struct cover *covers)
{
    const struct evictable *index = demand->index;
    for (size_t i = 0; i < demand->request_count; i++) {
        struct indexed_request request = demand->requests[i];
        const int64_t *capacity = request.resource->capacity, *used = request.resource->used;
        EACH_BIT (lane, lanes & is_short[i]) {
            node_id node = first + (node_id)lane;
            const struct level_amounts *amounts =
                &evictable_level(index, node, level)->amounts[request.slot];
            int64_t missing = used[node] - (capacity[node] - request.amount);
            bool is_covered = missing <= amounts->sum;
            int64_t count = fewest_victims(missing, is_covered ? amounts->largest : missing);
            int64_t start =
                missing > amounts->second_largest ? amounts->largest_started : INT64_MAX;
            struct cover *cover = &covers[lane];
            cover->fewest_victims = count > cover->fewest_victims ? count : cover->fewest_victims;
            cover->latest_start = start < cover->latest_start ? start : cover->latest_start;
            lanes &= ~((uint64_t)!is_covered << lane);
        }
    }
    return lanes;
}

/* Writes the lanes that lack each request. */
static void find_short_lanes(const struct priority_demand *demand, node_id first,
                             uint64_t *is_short)
{
    for (size_t i = 0; i < demand->request_count; i++) {
        const struct resource *resource = demand->requests[i].resource;
        struct usage_columns usage = {resource->capacity + first, resource->used + first,
                                      demand->requests[i].amount};
        is_short[i] = ~demand->search->cluster->kernels->fit(&usage, BLOCK_NODES);
    }
}

/* Starts to load what the bounds of some nodes will read first, so that the cache misses overlap.
 */
__attribute__((always_inline)) static inline void
prefetch_lowest_levels(const struct priority_demand *demand, node_id first, uint64_t lanes,
                       const uint64_t *is_short)
{
    const struct evictable *index = demand->index;
    EACH_BIT (lane, lanes) {
        __builtin_prefetch(evictable_level(index, first + (node_id)lane, 0));
        __builtin_prefetch(&index->nodes[first + lane]);
    }
    for (size_t i = 0; i < demand->request_count; i++) {
        EACH_BIT (lane, lanes & is_short[i]) {
            const struct priority_level *level = evictable_level(index, first + (node_id)lane, 0);
            __builtin_prefetch(&level->amounts[demand->requests[i].slot].largest_started);
        }
    }
}

/* Whatever the filters, holds and budgets, the victims must cover the shortage. So the top victim
 * has at least the priority of the first level that covers it. A higher priority costs more. With
 * exactly that priority, the victims all belong to that level, so there are at least
 * fewest_victims() of them, none has a lower priority than the node's lowest, and the top one has
 * started no later than the level's latest. If only the largest task would be enough alone, a
 * single victim is that task. */
stow_status priority_cost_bounds(const struct priority_demand *demand, node_id block,
                                 int64_t needed, uint64_t *lanes,
                                 struct eviction_cost bounds[BLOCK_NODES])
{
    const struct evictable *index = demand->index;
    node_id first = block * BLOCK_NODES;
    uint64_t is_short[MAX_INDEXED_RESOURCES], open = *lanes, bounded = 0;
    find_short_lanes(demand, first, is_short);
    prefetch_lowest_levels(demand, first, open, is_short);
    TRY(evictable_update(demand->index, demand->search->cluster, block, open, needed));
    for (size_t level = 0; open && level < MAX_PRIORITY_LEVELS; level++) {
        struct cover covers[BLOCK_NODES];
        EACH_BIT (lane, open) {
            const struct priority_level *top = evictable_level(index, first + (node_id)lane, level);
            open &= ~((uint64_t)(top->priority > demand->max_priority) << lane);
            covers[lane].fewest_victims = 1;
            covers[lane].latest_start = INT64_MAX;
        }
        uint64_t covered = cover_shortages(demand, first, level, open, is_short, covers);
        EACH_BIT (lane, covered) {
            const struct priority_level *top = evictable_level(index, first + (node_id)lane, level);
            int64_t lowest = evictable_level(index, first + (node_id)lane, 0)->priority;
            int64_t count = covers[lane].fewest_victims, start = covers[lane].latest_start;
            by_priority_cost(0, top->priority, top->priority + (count - 1) * lowest, count,
                             count == 1 && start < top->latest_start ? start : top->latest_start,
                             &bounds[lane]);
            /* With a priority this low, more victims could have a lower sum. */
            if (lowest < -PRIORITY_OFFSET)
                bounds[lane].entries[COST_PRIORITY_SUM] = INT64_MIN;
        }
        bounded |= covered;
        open &= ~covered;
    }
    /* The tasks that are not indexed might cover the other shortages. */
    EACH_BIT (lane, *lanes & ~bounded) {
        int64_t indexed_up_to = index->indexed_up_to[first + lane];
        if (indexed_up_to < demand->max_priority) {
            bounds[lane] = (struct eviction_cost){
                {[COST_TOP_PRIORITY] = indexed_up_to + 1, [COST_PRIORITY_SUM] = INT64_MIN}};
            bounded |= BIT(lane);
        }
    }
    *lanes = bounded;
    return STOW_OK;
}

/* The resources of which a node has too little free. Evictions only add to the others. */
struct shortage {
    size_t count;
    size_t slots[MAX_INDEXED_RESOURCES];
    int64_t missing[MAX_INDEXED_RESOURCES];
};

static inline void find_shortage(const struct priority_demand *demand, node_id node,
                                 struct shortage *out)
{
    size_t count = 0;
    for (size_t i = 0; i < demand->request_count; i++) {
        const struct indexed_request *request = &demand->requests[i];
        int64_t room = request->resource->capacity[node] - request->amount;
        out->slots[count] = request->slot;
        out->missing[count] = request->resource->used[node] - room;
        count += out->missing[count] > 0;
    }
    out->count = count;
}

/* Sets `disruptions` of the node's candidates. In order of importance, each uses up one. */
static stow_status count_disruptions(const struct priority_demand *demand,
                                     struct evictable_node *indexed)
{
    struct map *used = victim_search_new_disruptions(demand->search);
    indexed->disruptions_up_to = INT64_MIN;
    for (size_t i = indexed->task_count; i--;) {
        struct evictable_task *task = &indexed->tasks[i];
        if (!task->budget || task->priority > demand->max_priority)
            continue;
        struct map_slot *slot = map_slot(used, MAP_KEY(task->budget));
        if (!slot)
            return STOW_ENOMEM;
        task->disruptions = (uint32_t)++slot->number & ((1U << 29) - 1);
    }
    indexed->disruptions_up_to = demand->max_priority;
    return STOW_OK;
}

/* Sets `breaks_budget` of a task that has a budget. */
static stow_status check_budget(const struct priority_demand *demand, node_id node,
                                struct evictable_task *task, struct budget_checks *checks)
{
    struct evictable_node *indexed = &demand->index->nodes[node];
    if (indexed->disruptions_up_to != demand->max_priority)
        TRY(count_disruptions(demand, indexed));
    task->breaks_budget = task->disruptions > budget_left(demand->search->cluster, task->budget);
    struct budget_check check = {task->budget, node, task->disruptions, !task->breaks_budget};
    return !checks || vec_push(checks, check) ? STOW_OK : STOW_ENOMEM;
}

/* Takes a task's amounts off the shortage. Returns whether the shortage is then covered. */
static inline bool take(struct shortage *shortage, const int64_t *amounts)
{
    bool is_covered = true;
    for (size_t i = 0; i < shortage->count; i++)
        is_covered &= (shortage->missing[i] -= amounts[shortage->slots[i]]) <= 0;
    return is_covered;
}

/* Puts a task back if the shortage stays covered, and returns whether it did. */
static inline bool reprieve(struct shortage *shortage, const int64_t *amounts)
{
    for (size_t i = 0; i < shortage->count; i++)
        if (shortage->missing[i] + amounts[shortage->slots[i]] > 0)
            return false;
    for (size_t i = 0; i < shortage->count; i++)
        shortage->missing[i] += amounts[shortage->slots[i]];
    return true;
}

/* Writes the search's victims and cost. They are among the node's first `end` tasks. */
static void list_victims(struct victim_search *search, struct evictable_node *indexed, size_t end)
{
    while (end--) {
        struct evictable_task *task = &indexed->tasks[end];
        if (task->is_victim)
            vec_put(&search->victims, (struct victim){task->task, task->breaks_budget,
                                                      task->priority, task->started});
        task->is_victim = false;
    }
    by_priority_cost_of(search->victims.at, search->victims.count, &search->cost);
}

/* A dry run (dry_run.h) takes all candidates off, and reprieves them in a fixed order. This takes
 * them off in the reverse of that order, and stops once the shortage is covered. The dry run would
 * reprieve all the others, since those that it has not yet reached would cover the shortage.
 *
 * The result is PRIORITY_UNKNOWN too if it depends on candidates that are not indexed. */
static stow_status find_among_indexed(const struct priority_demand *demand, node_id node,
                                      struct shortage shortage, struct budget_checks *checks,
                                      enum priority_result *out)
{
    struct victim_search *search = demand->search;
    struct evictable_node *indexed = &demand->index->nodes[node];
    size_t width = demand->index->resource_count;
    size_t ends[2] = {0, 0}; /* how far the tasks were taken, by `breaks_budget` */
    bool is_partial = demand->index->indexed_up_to[node] < demand->max_priority;
    *out = PRIORITY_UNKNOWN;
    if (indexed->has_overlapping_budgets)
        return STOW_OK;
    bool is_covered = false;
    for (int breaks = 0; breaks <= 1 && !is_covered; breaks++) {
        size_t i = 0;
        for (; !is_covered && i < indexed->task_count &&
               indexed->tasks[i].priority <= demand->max_priority;
             i++) {
            const char *budget = breaks ? NULL : indexed->tasks[i].budget;
            if (budget && is_partial &&
                map_find(&demand->index->unindexed_budgets, MAP_KEY(budget)))
                return STOW_OK;
            if (budget)
                TRY(check_budget(demand, node, &indexed->tasks[i], checks));
            if (indexed->tasks[i].breaks_budget == breaks)
                is_covered = take(&shortage, indexed->amounts + i * width);
        }
        if (is_partial && !is_covered)
            return STOW_OK;
        ends[breaks] = i;
    }
    *out = is_covered ? PRIORITY_FOUND : PRIORITY_NOT_FOUND;
    if (!is_covered)
        return STOW_OK;
    if (!vec_reserve(&search->victims, ends[0]))
        return STOW_ENOMEM;
    for (int breaks = 1; breaks >= 0; breaks--)
        for (size_t i = ends[breaks]; i--;)
            if (indexed->tasks[i].breaks_budget == breaks)
                indexed->tasks[i].is_victim = !reprieve(&shortage, indexed->amounts + i * width);
    list_victims(search, indexed, ends[0]);
    return STOW_OK;
}

stow_status priority_cost_find(const struct priority_demand *demand, node_id node,
                               struct budget_checks *checks, enum priority_result *out)
{
    struct evictable *index = demand->index;
    struct shortage shortage;
    demand->search->victims.count = 0;
    *out = PRIORITY_NOT_FOUND;
    find_shortage(demand, node, &shortage);
    if (!shortage.count)
        return STOW_OK;
    if (index->indexed_up_to[node] != INT64_MIN) {
        TRY(find_among_indexed(demand, node, shortage, checks, out));
        if (*out != PRIORITY_UNKNOWN)
            return STOW_OK;
    }
    TRY(evictable_update(index, demand->search->cluster, node / BLOCK_NODES, BIT(node),
                         demand->max_priority));
    return find_among_indexed(demand, node, shortage, checks, out);
}
