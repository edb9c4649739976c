/* The public calls on agents. */
#include "lib/mesos/state.h"

#include <string.h>

#define MAX_TOTAL (INT64_C(1) << 62)

/* Makes the next flush, and the next periodic cycle, visit the agent. */
static void trigger(stow_allocator *a, node_id node)
{
    agent_wake(a, node);
    a->wakes_all |= a->quotas > 0;
    if (a->is_paused || a->agents.at[node].is_triggered)
        return;
    a->agents.at[node].is_triggered = true;
    vec_put(&a->triggered, node);
}

void agent_free_memory(stow_allocator *a, struct offer_agent *agent)
{
    filters_remove_on_agent(a, agent);
    vec_free(&agent->allocations);
}

/* Adds an agent's reservations to their roles, or subtracts them. A reservation counts against its
 * role's quota whether or not it is used. */
static void count_reservations(stow_allocator *a, resource_set total, int sign)
{
    EACH (i, total) {
        struct offer_role *role = map_get(&a->roles, total[i]->view.role);
        if (!role)
            continue;
        role->reservations += (size_t)sign;
        if (resource_is_scalar(total[i]))
            role_consume(a, role->top,
                         (struct amount){total[i]->resource, sign * total[i]->quantity});
        role_update_at_limit(a, role->top);
    }
}

static void free_unused_roles(stow_allocator *a, resource_set total)
{
    EACH (i, total)
        role_free_if_unused(a, map_get(&a->roles, total[i]->view.role));
}

/* Makes the engine's node for an agent. The node's capacity is the agent's scalars. */
static stow_status make_node_def(stow_allocator *a, const stow_agent *agent, resource_set total,
                                 const struct node_def **out, stow_error *err)
{
    struct amount capacity[MAX_RESOURCES];
    size_t count = 0;
    EACH (i, total) {
        if (!resource_is_scalar(total[i]))
            continue;
        if (!count || capacity[count - 1].resource != total[i]->resource)
            capacity[count++] = (struct amount){total[i]->resource};
        capacity[count - 1].value += total[i]->quantity;
        if (a->cluster->resources.at[total[i]->resource]->total_capacity +
                capacity[count - 1].value >
            MAX_TOTAL)
            return error_set(err, STOW_ERANGE,
                             "the agent %.200s: the cluster's total of %.200s would overflow",
                             agent->id, total[i]->view.name);
    }
    size_t begin = list_begin(a->atoms);
    for (const stow_label *label = agent->attributes; label && label->key; label++)
        list_add(a->atoms, label_make(a->atoms, atom_text(a->atoms, label->key),
                                      atom_text(a->atoms, label->value ? label->value : "")));
    label_list attributes = list_end(a->atoms, begin);
    *out = ATOM(a->atoms, struct node_def, atom_text(a->atoms, agent->id), attributes,
                amounts_make(a->atoms, capacity, count));
    return a->atoms->failed ? STOW_ENOMEM : STOW_OK;
}

/* Creates the roles that the agent has reservations for, and reserves memory for one more agent. */
static bool reserve_for_agent(stow_allocator *a, resource_set total)
{
    EACH (i, total) {
        struct offer_role *role = total[i]->view.role ? role_ensure(a, total[i]->view.role) : NULL;
        if (total[i]->view.role && (!role || !role_track_resources(a, role->top)))
            return false;
    }
    size_t count = a->agents.count + 1;
    return vec_reserve(&a->agents, count) && vec_reserve(&a->awake, count) &&
           vec_reserve(&a->triggered, count);
}

/* Stores a new or updated agent. It cannot fail. */
static void store_agent(stow_allocator *a, node_id node, const struct node_def *def,
                        resource_set total, resource_set held, resource_set free)
{
    if (node == a->agents.count)
        vec_put(&a->agents, (struct offer_agent){0});
    struct offer_agent *agent = &a->agents.at[node];
    resource_set old = agent->total;
    if (!agent->id) {
        agent->serial = ++a->event_clock;
        agent->is_active = true;
    } else if (agent->total == total && agent->attributes == def->labels) {
        return;
    }
    if (agent->attributes != def->labels)
        filters_remove_on_agent(a, agent);
    agent->id = def->name;
    agent->attributes = def->labels;
    agent->total = total;
    agent->is_overcommitted = !resources_contain(total, held);
    agent->has_gpus = false;
    EACH (i, total)
        agent->has_gpus |= resource_is_scalar(total[i]) && strcmp(total[i]->view.name, "gpus") == 0;
    count_reservations(a, total, 1);
    count_reservations(a, old, -1);
    free_unused_roles(a, old);
    agent_set_free(a, node, free);
    trigger(a, node);
}

static stow_status put_agent(stow_allocator *a, const stow_agent *agent, bool is_new,
                             stow_error *err)
{
    if (agent->size != sizeof *agent || !agent->id || !*agent->id)
        return error_set(err, STOW_EINVAL,
                         "an agent needs an id, and sizeof(stow_agent) as its size");
    node_id node;
    stow_status found = agent_find(a, agent->id, &node, is_new ? NULL : err);
    if (is_new == (found == STOW_OK))
        return is_new ? error_set(err, STOW_EEXIST, "there is an agent %.200s already", agent->id)
                      : found;
    resource_set total;
    const struct node_def *def = NULL;
    TRY(resources_parse(a->cluster, agent->resources, "the agent's resources", &total, err));
    resource_set held = is_new ? NULL : agent_allocated(a, &a->agents.at[node], NULL),
                 free = resources_remaining(a->atoms, total, held);
    const char *repeated = resources_find_duplicate(a->atoms, total);
    if (repeated)
        return error_set(err, STOW_EINVAL,
                         "the agent %.200s has the same %.200s under two reservations", agent->id,
                         repeated);
    TRY(make_node_def(a, agent, total, &def, err));
    stow_status status =
        def && reserve_for_agent(a, total) ? node_put(a->cluster, def, &node) : STOW_ENOMEM;
    if (status == STOW_OK)
        store_agent(a, node, def, total, held, free);
    else
        free_unused_roles(a, total);
    return status == STOW_ERANGE ? error_set(err, status, "there are too many agents") : status;
}

stow_status stow_agent_add(stow_allocator *a, const stow_agent *agent, stow_error *err)
{
    return allocator_leave(a, put_agent(allocator_enter(a), agent, true, err), err);
}

stow_status stow_agent_update(stow_allocator *a, const stow_agent *agent, stow_error *err)
{
    return allocator_leave(a, put_agent(allocator_enter(a), agent, false, err), err);
}

stow_status stow_agent_set_active(stow_allocator *a, const char *id, bool active, stow_error *err)
{
    node_id node;
    TRY(allocator_leave(a, agent_find(allocator_enter(a), id, &node, err), err));
    a->agents.at[node].is_active = active;
    agent_wake(a, node);
    return STOW_OK;
}

static stow_status remove_agent(stow_allocator *a, const char *id, stow_error *err)
{
    node_id node;
    TRY(agent_find(a, id, &node, err));
    TRY(node_remove(a->cluster, node));
    struct offer_agent *agent = &a->agents.at[node];
    while (agent->allocations.count)
        allocation_drop(a, node, agent->allocations.at);
    agent_set_free(a, node, NULL);
    count_reservations(a, agent->total, -1);
    free_unused_roles(a, agent->total);
    agent_free_memory(a, agent);
    *agent = (struct offer_agent){.is_awake = agent->is_awake, .is_triggered = agent->is_triggered};
    a->wakes_all |= a->quotas > 0;
    return STOW_OK;
}

stow_status stow_agent_remove(stow_allocator *a, const char *id, stow_error *err)
{
    return allocator_leave(a, remove_agent(allocator_enter(a), id, err), err);
}
