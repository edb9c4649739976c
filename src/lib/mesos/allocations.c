/* Accounts for what clients hold on agents and for what is left free. It also has the public calls
 * that answer offers and that claim and release resources. */
#include "lib/mesos/state.h"
#include "sched/queue/order.h"
#include "sched/queue/usage.h"

#define YEAR_MS (INT64_C(365) * 86400 * 1000)

/* Adds free scalars to the cluster's sums, or subtracts them. */
static void count_free(stow_allocator *a, resource_set free, int sign)
{
    EACH (i, free) {
        const struct offer_resource *resource = free[i];
        if (!resource_is_scalar(resource))
            continue;
        int64_t *unallocated = &a->unallocated[resource->resource], before = *unallocated;
        *unallocated += sign * resource->quantity;
        a->is_exhaustion_stale |= !before || !*unallocated;
        a->available[resource->resource] +=
            resource_is_plain(resource) ? sign * resource->quantity : 0;
    }
}

void agent_set_free(stow_allocator *a, node_id node, resource_set free)
{
    count_free(a, free, 1);
    count_free(a, a->agents.at[node].free, -1);
    a->agents.at[node].free = free;
}

resource_set agent_allocated(stow_allocator *a, const struct offer_agent *agent,
                             const struct offer_framework *except)
{
    resource_set held = NULL;
    EACH_OF (const struct offer_allocation, h, agent->allocations.at, agent->allocations.count)
        if (h->client->framework != except)
            held = resources_add(a->atoms, resources_add(a->atoms, held, h->offered), h->used);
    return held;
}

resource_set agent_free_without(stow_allocator *a, const struct offer_agent *agent,
                                resource_set total, const struct offer_framework *framework)
{
    return resources_remaining(a->atoms, total, agent_allocated(a, agent, framework));
}

struct offer_allocation *allocation_find(const struct offer_agent *agent,
                                         const struct offer_client *client)
{
    EACH_IN (i, &agent->allocations)
        if (agent->allocations.at[i].client == client)
            return &agent->allocations.at[i];
    return NULL;
}

/* Returns whether the resource counts in the shares that order roles and frameworks. */
static inline bool counts_in_shares(const stow_allocator *a, const struct offer_resource *resource)
{
    return resource_is_scalar(resource) && !bits_has(a->unshared, (size_t)resource->resource);
}

/* Adds resources to the usage of the node, the client and its role's quota, or subtracts them. */
static void charge(stow_allocator *a, node_id node, struct offer_client *client, resource_set held,
                   int sign)
{
    EACH (i, held) {
        struct amount amount = {held[i]->resource, sign * held[i]->quantity};
        if (!resource_is_scalar(held[i]))
            continue;
        node_add_usage(a->cluster, node, amount);
        if (counts_in_shares(a, held[i]))
            job_charge(client->job, amount);
        if (resource_is_plain(held[i]))
            role_consume(a, client->role->top, amount);
    }
    if (sign > 0)
        return;
    role_update_at_limit(a, client->role->top);
    agent_wake(a, node);
    a->wakes_all |= a->quotas > 0;
}

/* Returns whether the client holds or filters anything on the agent. */
static bool has_client(const struct offer_agent *agent, const struct offer_client *client)
{
    EACH_IN (i, &agent->filter_groups)
        if (client_set_has(&agent->filter_groups.at[i]->clients, client->slot))
            return true;
    return allocation_find(agent, client);
}

/* Makes room for one more entry in the client's `agents`. If most entries are stale, it removes
 * those first. */
static bool reserve_agent_entry(stow_allocator *a, struct offer_client *client)
{
    if (client->agents.count < client->agents.capacity ||
        client->agents.count <= 2 * (client->allocation_count + a->slots.at[client->slot].filters))
        return vec_reserve(&client->agents, client->agents.count + 1);
    size_t kept = 0;
    uint64_t event = ++a->event_clock;
    EACH_IN (i, &client->agents) {
        struct offer_agent *agent = &a->agents.at[client->agents.at[i]];
        if (agent->seen_at != event && has_client(agent, client))
            client->agents.at[kept++] = client->agents.at[i];
        agent->seen_at = event;
    }
    client->agents.count = kept;
    return vec_reserve(&client->agents, kept + 1);
}

static bool reserve_for_allocation(stow_allocator *a, struct offer_agent *agent,
                                   struct offer_client *client, resource_set given, bool is_new)
{
    EACH (i, given)
        if (counts_in_shares(a, given[i]) &&
            !usage_track_resource(&a->tree, &client->job->entity, given[i]->resource))
            return false;
    return role_track_resources(a, client->role->top) &&
           (!is_new || (vec_reserve(&agent->allocations, agent->allocations.count + 1) &&
                        reserve_agent_entry(a, client)));
}

struct offer_allocation *allocation_extend(stow_allocator *a, node_id node,
                                           struct offer_client *client, resource_set given,
                                           bool as_offer)
{
    struct offer_agent *agent = &a->agents.at[node];
    struct offer_allocation *allocation = allocation_find(agent, client);
    resource_set free = resources_subtract(a->atoms, agent->free, given);
    resource_set sum = resources_add(a->atoms,
                                     !allocation ? NULL
                                     : as_offer  ? allocation->offered
                                                 : allocation->used,
                                     given);
    if (a->atoms->failed || !reserve_for_allocation(a, agent, client, given, !allocation))
        return NULL;
    if (!allocation) {
        allocation = &agent->allocations.at[agent->allocations.count++];
        *allocation = (struct offer_allocation){client};
        vec_put(&client->agents, node);
        client->allocation_count++;
    }
    *(as_offer ? &allocation->offered : &allocation->used) = sum;
    agent_set_free(a, node, free);
    charge(a, node, client, given, 1);
    return allocation;
}

void client_count_allocation(stow_allocator *a, struct offer_client *client)
{
    client->role->client_allocation_count++;
    order_mark_stale(&a->tree, &client->job->entity);
    for (struct sched_entity *entity = &client->job->entity; entity->parent;
         entity = &entity->parent->entity)
        entity->allocation_count++;
    role_update_at_limit(a, client->role->top);
}

static void forget_if_empty(stow_allocator *a, struct offer_agent *agent,
                            struct offer_allocation *allocation)
{
    struct offer_client *client = allocation->client;
    if (allocation->offered || allocation->used)
        return;
    *allocation = agent->allocations.at[--agent->allocations.count];
    client->allocation_count--;
    client_free_if_unused(a, client);
}

void allocation_drop(stow_allocator *a, node_id node, struct offer_allocation *allocation)
{
    charge(a, node, allocation->client, allocation->offered, -1);
    charge(a, node, allocation->client, allocation->used, -1);
    allocation->offered = allocation->used = NULL;
    a->has_dropped = true;
    forget_if_empty(a, &a->agents.at[node], allocation);
}

/* The arguments of a public call, looked up and parsed. `named` is the resources that it names. */
struct target {
    struct offer_framework *framework;
    const char *role;
    node_id node;
    struct offer_allocation *allocation; /* NULL if the holder has nothing on the agent */
    resource_set named;
};

static stow_status find_target(stow_allocator *a, stow_offer_holder holder, const char *text,
                               struct target *out, stow_error *err)
{
    TRY(framework_find(a, holder.framework, &out->framework, err));
    TRY(agent_find(a, holder.agent, &out->node, err));
    out->role = atom_text(a->atoms, holder.role);
    const struct offer_client *client = client_find(out->framework, out->role);
    if (!client)
        TRY(role_name_check(holder.role, err));
    out->allocation = allocation_find(&a->agents.at[out->node], client);
    return resources_parse(a->cluster, text, "the resources", &out->named, err);
}

static stow_status fail_as_excessive(stow_offer_holder holder, const char *text, const char *than,
                                     stow_error *err)
{
    return error_set(
        err, STOW_EINVAL,
        "\"%.200s\" is more than %s the framework %.200s in the role %.200s on the agent %.200s",
        text, than, holder.framework, holder.role, holder.agent);
}

/* Frees the resources `returned`, and replaces the allocation with `after`. If `expires` is not
 * NULL, it also adds a filter for them. */
static stow_status give_back(stow_allocator *a, const struct target *target,
                             struct offer_allocation after, resource_set returned,
                             const int64_t *expires)
{
    struct offer_agent *agent = &a->agents.at[target->node];
    struct offer_allocation *allocation = target->allocation, before = *allocation;
    *allocation = after;
    resource_set free = agent->is_overcommitted ? agent_free_without(a, agent, agent->total, NULL)
                                                : resources_add(a->atoms, agent->free, returned);
    if (a->atoms->failed ||
        (expires && returned &&
         filters_add(a, target->node, allocation->client, returned, *expires) != STOW_OK)) {
        *allocation = before;
        return STOW_ENOMEM;
    }
    agent_set_free(a, target->node, free);
    charge(a, target->node, allocation->client, returned, -1);
    forget_if_empty(a, agent, allocation);
    return STOW_OK;
}

static stow_status answer(stow_allocator *a, stow_offer_holder holder, const char *used,
                          int64_t now, int64_t refuse, stow_error *err)
{
    struct target target;
    TRY(find_target(a, holder, used, &target, err));
    if (!target.allocation || !target.allocation->offered)
        return error_set(err, STOW_ENOENT,
                         "the framework %.200s has no offer in the role %.200s on the agent %.200s",
                         holder.framework, holder.role, holder.agent);
    struct offer_allocation after = *target.allocation;
    if (!resources_contain(after.offered, target.named))
        return fail_as_excessive(holder, used, "is on offer to", err);
    resource_set returned = resources_subtract(a->atoms, after.offered, target.named);
    after.used = resources_add(a->atoms, after.used, target.named);
    after.offered = NULL;
    int64_t lasts = refuse < 0 ? 5000 : refuse < YEAR_MS ? refuse : YEAR_MS, expires;
    if (__builtin_add_overflow(now, lasts > a->options.interval_ms ? lasts : a->options.interval_ms,
                               &expires))
        expires = INT64_MAX;
    return give_back(a, &target, after, returned, refuse ? &expires : NULL);
}

stow_status stow_offer_answer(stow_allocator *a, stow_offer_holder holder, const char *used,
                              int64_t now_ms, int64_t refuse_ms, stow_error *err)
{
    return allocator_leave(a, answer(allocator_enter(a), holder, used, now_ms, refuse_ms, err),
                           err);
}

static stow_status release(stow_allocator *a, stow_offer_holder holder, const char *text,
                           stow_error *err)
{
    struct target target;
    TRY(find_target(a, holder, text, &target, err));
    if (!target.named)
        return STOW_OK;
    if (!target.allocation || !resources_contain(target.allocation->used, target.named))
        return fail_as_excessive(holder, text, "is in use by", err);
    struct offer_allocation after = *target.allocation;
    after.used = resources_subtract(a->atoms, after.used, target.named);
    return give_back(a, &target, after, target.named, NULL);
}

stow_status stow_allocator_release(stow_allocator *a, stow_offer_holder holder,
                                   const char *resources, stow_error *err)
{
    return allocator_leave(a, release(allocator_enter(a), holder, resources, err), err);
}

static stow_status claim(stow_allocator *a, stow_offer_holder holder, const char *text,
                         stow_error *err)
{
    struct target target;
    TRY(find_target(a, holder, text, &target, err));
    if (!target.named)
        return STOW_OK;
    struct offer_client *client = client_ensure(a, target.framework, target.role);
    if (!client)
        return STOW_ENOMEM;
    bool is_free = resources_contain(a->agents.at[target.node].free, target.named);
    EACH (i, target.named)
        is_free &=
            !target.named[i]->view.role || role_is_within(client->role, target.named[i]->view.role);
    stow_status status = !is_free ? fail_as_excessive(holder, text, "is free for", err)
                         : allocation_extend(a, target.node, client, target.named, false)
                             ? STOW_OK
                             : STOW_ENOMEM;
    if (status == STOW_OK)
        client_count_allocation(a, client);
    client_free_if_unused(a, client);
    return status;
}

stow_status stow_allocator_claim(stow_allocator *a, stow_offer_holder holder, const char *resources,
                                 stow_error *err)
{
    return allocator_leave(a, claim(allocator_enter(a), holder, resources, err), err);
}
