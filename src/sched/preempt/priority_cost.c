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

/* The resources of which a node has too little free. Evictions only add to the others. */
struct shortage {
    size_t count;
    size_t slots[MAX_INDEXED_RESOURCES];
    int64_t missing[MAX_INDEXED_RESOURCES];
};

/* Returns false if a request exceeds the node's capacity. */
static inline bool find_shortage(const struct priority_demand *demand, node_id node,
                                 struct shortage *out)
{
    size_t count = 0;
    for (size_t i = 0; i < demand->request_count; i++) {
        const struct indexed_request *request = &demand->requests[i];
        int64_t room = request->resource->capacity[node] - request->amount;
        if (room < 0)
            return false;
        out->slots[count] = request->slot;
        out->missing[count] = request->resource->used[node] - room;
        count += out->missing[count] > 0;
    }
    out->count = count;
    return true;
}

/* Returns at least how many of a level's tasks it takes to cover the shortage, or 0 if all of them
 * together do not. */
static inline int64_t fewest_victims(const struct priority_level *level,
                                     const struct shortage *shortage)
{
    int64_t fewest = 1;
    for (size_t i = 0; i < shortage->count; i++) {
        int64_t missing = shortage->missing[i];
        int64_t largest = level->amounts[shortage->slots[i]].largest;
        if (level->amounts[shortage->slots[i]].sum < missing)
            return 0;
        int64_t count = missing <= largest ? 1 : (missing - 1) / largest + 1;
        fewest = count > fewest ? count : fewest;
    }
    return fewest;
}

/* Whatever the filters, holds and budgets, the victims must cover the shortage. So the top victim
 * has at least the priority of the first level that covers it. A higher priority costs more. With
 * exactly that priority, the victims all belong to that level, so there are at least
 * fewest_victims() of them, none has a lower priority than the node's lowest, and the top one has
 * started no later than the level's latest. */
static inline bool bound_node(const struct priority_demand *demand, node_id node,
                              struct eviction_cost *out)
{
    const struct evictable *index = demand->index;
    struct shortage shortage;
    if (!find_shortage(demand, node, &shortage))
        return false;
    for (size_t i = 0; i < index->nodes[node].level_count; i++) {
        const struct priority_level *level = evictable_level(index, node, i);
        if (level->priority > demand->max_priority)
            break;
        int64_t count = fewest_victims(level, &shortage);
        if (!count)
            continue;
        int64_t lowest = evictable_level(index, node, 0)->priority;
        by_priority_cost(0, level->priority, level->priority + (count - 1) * lowest, count,
                         level->latest_start, out);
        /* With a priority this low, more victims could have a lower sum. */
        if (lowest < -PRIORITY_OFFSET)
            out->entries[COST_PRIORITY_SUM] = INT64_MIN;
        return true;
    }
    return false;
}

uint64_t priority_cost_bounds(const struct priority_demand *demand, node_id block, uint64_t lanes,
                              struct eviction_cost bounds[BLOCK_NODES])
{
    EACH_BIT (lane, lanes)
        if (!bound_node(demand, block * BLOCK_NODES + (node_id)lane, &bounds[lane]))
            lanes &= ~BIT(lane);
    return lanes;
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
 * reprieve all the others, since those that it has not yet reached would cover the shortage. */
stow_status priority_cost_find(const struct priority_demand *demand, node_id node,
                               struct budget_checks *checks, bool *found)
{
    struct victim_search *search = demand->search;
    struct evictable_node *indexed = &demand->index->nodes[node];
    size_t width = demand->index->resource_count;
    size_t ends[2] = {0, 0}; /* how far the tasks were taken, by `breaks_budget` */
    struct shortage shortage;
    search->victims.count = 0;
    search->has_budgets = *found = false;
    if (!find_shortage(demand, node, &shortage) || !shortage.count)
        return STOW_OK;
    bool is_covered = false;
    for (int breaks = 0; breaks <= 1 && !is_covered; breaks++) {
        size_t i = 0;
        for (; !is_covered && i < indexed->task_count &&
               indexed->tasks[i].priority <= demand->max_priority;
             i++) {
            if (!breaks && indexed->tasks[i].budget)
                TRY(check_budget(demand, node, &indexed->tasks[i], checks));
            if (indexed->tasks[i].breaks_budget == breaks)
                is_covered = take(&shortage, indexed->amounts + i * width);
        }
        ends[breaks] = i;
    }
    if (!is_covered)
        return STOW_OK;
    if (!vec_reserve(&search->victims, ends[0]))
        return STOW_ENOMEM;
    for (int breaks = 1; breaks >= 0; breaks--)
        for (size_t i = ends[breaks]; i--;)
            if (indexed->tasks[i].breaks_budget == breaks)
                indexed->tasks[i].is_victim = !reprieve(&shortage, indexed->amounts + i * width);
    list_victims(search, indexed, ends[0]);
    *found = true;
    return STOW_OK;
}
