/* Runs an allocation cycle. If a whole cycle offers an agent to no client (a framework in one
 * role), the agent sleeps. Later cycles skip it until it is woken by an event that could lead to an
 * offer. An allocation is never such an event, because it only reduces what is free, what limits
 * allow, and the surplus over the guarantees. */
#include "lib/mesos/cycle.h"

#include <string.h>

void cycle_free(struct offer_cycle *cycle)
{
    if (!cycle)
        return;
    void *const arrays[] = {cycle->agents.at,
                            cycle->order.at,
                            cycle->spare_order.at,
                            cycle->bucket_ends.at,
                            cycle->below_guarantee.at,
                            cycle->visited_roles.at,
                            cycle->offers.at,
                            cycle->delivery.at,
                            cycle->recipients.at,
                            cycle->offered_clients.at,
                            cycle->candidates.at,
                            cycle->frontier.at,
                            cycle->mask.at,
                            cycle->values.at};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    free(cycle);
}

static void add_if_offerable(struct offer_cycle *cycle, node_id node)
{
    const struct offer_agent *agent = &cycle->allocator->agents.at[node];
    if (agent->is_awake && agent->is_active && agent->free)
        vec_put(&cycle->agents, node);
}

/* Lists the agents to visit: all that are awake if `all` is set, and otherwise the triggered
 * ones. */
static void choose_agents(struct offer_cycle *cycle, bool all)
{
    stow_allocator *a = cycle->allocator;
    if (a->wakes_all || (all && a->awake.count > a->agents.count / 4)) {
        a->awake.count = 0; /* list them again in memory order, which is faster to visit */
        for (node_id node = 0; node < a->agents.count; node++)
            if ((a->agents.at[node].is_awake |= a->wakes_all))
                vec_put(&a->awake, node);
    }
    cycle->agents.count = 0;
    EACH_IN (i, all ? &a->awake : &a->triggered)
        add_if_offerable(cycle, (all ? &a->awake : &a->triggered)->at[i]);
    EACH_IN (i, &a->triggered)
        a->agents.at[a->triggered.at[i]].is_triggered = false;
    for (size_t i = 0; all && i < a->awake.count; i++)
        a->agents.at[a->awake.at[i]].is_awake = false;
    a->awake.count = all ? 0 : a->awake.count;
    a->triggered.count = 0;
    a->wakes_all = a->triggers_all = false;
}

/* Sorts the agents by their random keys. The keys are uniform, so a counting sort on their top bits
 * leaves almost nothing for the insertion sort. */
static void shuffle(struct offer_cycle *cycle)
{
    size_t count = cycle->agents.count;
    unsigned shift = 65 - (count < 4 ? 2 : bits_needed(count));
    struct shuffled_agent *drawn = cycle->spare_order.at, *order = cycle->order.at;
    node_id *ends = cycle->bucket_ends.at;
    size_t buckets = (size_t)1 << (64 - shift);
    memset(ends, 0, (buckets + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++) {
        node_id node = cycle->agents.at[i];
        drawn[i] = (struct shuffled_agent){
            cycle_agent_key(cycle->seed, &cycle->allocator->agents.at[node]), node};
        ends[(drawn[i].key >> shift) + 1]++;
    }
    for (size_t i = 1; i < buckets; i++)
        ends[i] += ends[i - 1];
    for (size_t i = 0; i < count; i++)
        order[ends[drawn[i].key >> shift]++] = drawn[i];
    for (size_t i = 1; i < count; i++) {
        struct shuffled_agent moving = order[i];
        size_t at = i;
        for (; at && order[at - 1].key > moving.key; at--)
            order[at] = order[at - 1];
        order[at] = moving;
    }
}

static void enqueue_if_below_guarantee(struct offer_cycle *cycle, struct offer_role *role)
{
    const struct sched_entity *entity = &role->queue->entity;
    bool lacks = false;
    EACH_AMOUNT (i, role->guarantee)
        lacks |= role->guarantee[i].value > role_consumed(role, role->guarantee[i].resource);
    if (!lacks || !role->active_clients)
        return;
    double key = cycle->allocator->options.role_sorter == STOW_SORT_RANDOM ? role->random_key
                                                                           : entity->share;
    heap_add(&cycle->below_guarantee, &role->in_below_guarantee, rank_of(key), tie_break(entity));
}

static void list_below_guarantee(struct offer_cycle *cycle)
{
    struct offer_role *role;
    cycle->below_guarantee.count = 0;
    for (size_t cursor = 0; (role = map_next_pointer(&cycle->allocator->guaranteed, &cursor));)
        enqueue_if_below_guarantee(cycle, role);
}

/* Gives the roles that are below their guarantees new random keys for the current agent. */
static void redraw_below_guarantee(struct offer_cycle *cycle)
{
    EACH_IN (i, &cycle->below_guarantee)
        vec_put(&cycle->visited_roles,
                CONTAINER_OF(cycle->below_guarantee.at[i], struct offer_role, in_below_guarantee));
    cycle->below_guarantee.count = 0;
    for (; cycle->visited_roles.count; cycle->visited_roles.count--) {
        struct offer_role *role = cycle->visited_roles.at[cycle->visited_roles.count - 1];
        role->random_key =
            cycle_random_key(cycle->seed, cycle->agent, role->serial, role->probability);
        enqueue_if_below_guarantee(cycle, role);
    }
}

/* Returns whether the agent has a free resource that some unmet guarantee needs. */
static bool has_guaranteed_resource(const struct offer_cycle *cycle)
{
    resource_set free = cycle->agent->free;
    EACH (i, free)
        if (resource_is_plain(free[i]) && cycle->allocator->required_headroom[free[i]->resource])
            return true;
    return false;
}

/* Offers the agent to the roles that are below their guarantees, in sorter order. */
static stow_status visit_for_guarantees(struct offer_cycle *cycle)
{
    if (cycle->allocator->options.role_sorter == STOW_SORT_RANDOM)
        redraw_below_guarantee(cycle);
    for (struct heap_entry *first; (first = heap_first(&cycle->below_guarantee)) &&
                                   has_guaranteed_resource(cycle) && visit_can_offer_more(cycle);) {
        heap_remove(first);
        vec_put(&cycle->visited_roles, CONTAINER_OF(first, struct offer_role, in_below_guarantee));
        TRY(visit_clients(cycle, CONTAINER_OF(first, struct offer_role, in_below_guarantee)));
    }
    return STOW_OK;
}

/* Brings the order up to date. Returns whether every share may have changed. */
static bool refresh_order(stow_allocator *a)
{
    bool must_reclassify =
        a->is_exhaustion_stale && a->options.role_sorter == STOW_SORT_HIERARCHICAL_DRF;
    for (size_t i = 0; must_reclassify && i < a->slots.count; i++)
        if (a->slots.at[i].client)
            client_classify(a, a->slots.at[i].client);
    a->is_exhaustion_stale = false;
    queue_tree_refresh(&a->tree);
    return must_reclassify;
}

static stow_status visit(struct offer_cycle *cycle, node_id node)
{
    stow_allocator *a = cycle->allocator;
    struct offer_agent *agent = cycle->agent = &a->agents.at[cycle->node = node];
    if (!vec_reserve(&cycle->values, list_count(agent->free)))
        return STOW_ENOMEM;
    cycle->visit = ++a->visits;
    cycle->offered_clients.count = cycle->visited_roles.count = 0;
    EACH_IN (i, &agent->filter_groups)
        agent->filter_groups.at[i]->covers_all_free =
            resources_contain(agent->filter_groups.at[i]->refused, agent->free);
    stow_status status =
        cycle->stage == STAGE_GUARANTEES ? visit_for_guarantees(cycle) : visit_clients(cycle, NULL);

    EACH_IN (i, &cycle->offered_clients)
        client_count_allocation(a, cycle->offered_clients.at[i]);
    if (cycle->offered_clients.count && agent->free)
        agent_wake(a, node);
    if (cycle->offered_clients.count && refresh_order(a) && cycle->stage == STAGE_GUARANTEES)
        list_below_guarantee(cycle);
    else
        EACH_IN (i, &cycle->visited_roles)
            enqueue_if_below_guarantee(cycle, cycle->visited_roles.at[i]);
    return status;
}

/* Prefetches the data of the next few agents, one level of pointers for each step ahead, because
 * the agents come in random order. Unless this is inlined, gcc sees no effect and drops the
 * call. */
__attribute__((always_inline)) static inline void prefetch_agents(const struct offer_cycle *cycle,
                                                                  size_t index)
{
    const stow_allocator *a = cycle->allocator;
    const struct shuffled_agent *next = cycle->order.at + index;
    if (index + 4 >= cycle->agents.count)
        return;
    const struct offer_agent *first = &a->agents.at[next[4].node],
                             *second = &a->agents.at[next[3].node],
                             *third = &a->agents.at[next[2].node],
                             *fourth = &a->agents.at[next[1].node];
    __builtin_prefetch(first);
    __builtin_prefetch(&first->serial);
    __builtin_prefetch(second->allocations.at);
    __builtin_prefetch(second->allocations.at ? second->allocations.at + second->allocations.count
                                              : NULL);
    __builtin_prefetch(second->filter_groups.at);
    EACH (i, third->free)
        __builtin_prefetch(&a->cluster->resources.at[third->free[i]->resource]->used[next[2].node]);
    if (third->filter_groups.count) {
        __builtin_prefetch(third->filter_groups.at[0]);
        __builtin_prefetch(&third->filter_groups.at[0]->client_count);
    }
    const struct client_set *set =
        fourth->filter_groups.count ? &fourth->filter_groups.at[0]->clients : NULL;
    for (size_t i = 0; set && i < set->count && i < 24; i += 8)
        __builtin_prefetch(set->at + i);
}

static stow_status run_stage(struct offer_cycle *cycle, enum stage stage)
{
    stow_allocator *a = cycle->allocator;
    cycle->stage = stage;
    cycle->seed = cycle_seed(a, a->cycles, stage);
    if (stage == STAGE_GUARANTEES)
        list_below_guarantee(cycle);
    if (stage == STAGE_GUARANTEES && !cycle->below_guarantee.count)
        return STOW_OK;
    shuffle(cycle);
    for (size_t i = 0;
         i < cycle->agents.count && (stage == STAGE_FAIR_SHARE || cycle->below_guarantee.count);
         i++) {
        prefetch_agents(cycle, i);
        if (a->agents.at[cycle->order.at[i].node].free)
            TRY(visit(cycle, cycle->order.at[i].node));
    }
    return STOW_OK;
}

static stow_status allocate(struct offer_cycle *cycle)
{
    stow_allocator *a = cycle->allocator;
    size_t agents = cycle->agents.count, roles = a->guaranteed.count;
    if (!agents || !a->class_sizes[CLIENTS_ACTIVE])
        return STOW_OK;
    if (!vec_reserve(&cycle->order, agents) || !vec_reserve(&cycle->spare_order, agents) ||
        !vec_reserve(&cycle->bucket_ends, agents + 3) ||
        !vec_reserve(&cycle->below_guarantee, roles) ||
        !vec_reserve(&cycle->visited_roles, roles) ||
        !vec_reserve(&cycle->candidates, a->slots.count) ||
        !vec_reserve(&cycle->frontier, a->slots.count + 2 * a->roles.count) ||
        !client_set_reserve(&cycle->mask, (uint32_t)a->slots.count - 1))
        return STOW_ENOMEM;
    TRY(sorters_prepare(a));
    refresh_order(a);
    TRY(run_stage(cycle, STAGE_GUARANTEES));
    return run_stage(cycle, STAGE_FAIR_SHARE);
}

/* Removes the offers that an earlier callback has made invalid, and returns how many are left. */
static size_t drop_invalid_offers(const stow_allocator *a, const char *id,
                                  const stow_offer **offers, size_t count)
{
    const struct offer_framework *framework = map_get(&a->frameworks, id);
    size_t kept = 0;
    for (size_t i = 0; framework && i < count; i++) {
        node_id node = node_find(a->cluster, offers[i]->agent);
        const struct offer_allocation *allocation =
            node == NO_NODE
                ? NULL
                : allocation_find(&a->agents.at[node], client_find(framework, offers[i]->role));
        if (allocation && allocation->offered)
            offers[kept++] = offers[i];
    }
    return kept;
}

/* Groups the cycle's offers by framework, and calls the callback once for each framework. */
static void deliver(struct offer_cycle *cycle, stow_offer_callback *callback, void *context)
{
    stow_allocator *a = cycle->allocator;
    size_t start = 0;
    EACH_IN (i, &cycle->recipients) {
        struct offer_framework *framework = cycle->recipients.at[i].framework;
        framework->offer_end = start;
        start += cycle->recipients.at[i].count = framework->offer_count;
        framework->offer_count = 0;
    }
    EACH_IN (i, &cycle->offers)
        cycle->delivery.at[cycle->offers.at[i].framework->offer_end++] = &cycle->offers.at[i].offer;
    a->is_delivering = true;
    a->has_dropped = false;
    start = 0;
    EACH_IN (i, &cycle->recipients) {
        const struct recipient *to = &cycle->recipients.at[i];
        const stow_offer **offers = cycle->delivery.at + start;
        size_t count =
            a->has_dropped ? drop_invalid_offers(a, to->id, offers, to->count) : to->count;
        if (count)
            callback(to->id, offers, count, context);
        start += to->count;
    }
    a->is_delivering = false;
    cycle->offers.count = cycle->recipients.count = 0;
}

static stow_status run(stow_allocator *a, int64_t now, bool is_periodic,
                       stow_offer_callback *callback, void *context, stow_error *err)
{
    if (a->is_delivering || !callback)
        return error_set(err, callback ? STOW_EBUSY : STOW_EINVAL,
                         "a cycle needs a callback, and cannot run inside a callback");
    if (a->is_paused)
        return STOW_OK;
    allocator_enter(a);
    struct offer_cycle *cycle = a->scratch = a->scratch ? a->scratch : calloc(1, sizeof *cycle);
    if (!cycle || !vec_reserve(&cycle->agents, a->agents.count))
        return allocator_leave(a, STOW_ENOMEM, err);
    cycle->allocator = a;
    a->cycles++;
    filters_expire(a, now);
    choose_agents(cycle, is_periodic || a->triggers_all);
    stow_status status = allocator_leave(a, allocate(cycle), err);
    a->wakes_all |= status != STOW_OK;
    if (is_periodic)
        a->last_cycle_at = ++a->filter_clock;
    deliver(cycle, callback, context);
    return status;
}

stow_status stow_allocator_cycle(stow_allocator *a, int64_t now_ms, stow_offer_callback *callback,
                                 void *context, stow_error *err)
{
    return run(a, now_ms, true, callback, context, err);
}

stow_status stow_allocator_flush(stow_allocator *a, int64_t now_ms, stow_offer_callback *callback,
                                 void *context, stow_error *err)
{
    return run(a, now_ms, false, callback, context, err);
}
