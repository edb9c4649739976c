/* Computes what one client would be offered from the current agent, given reservations, quotas,
 * minimums and filters, and records the offers that are made. */
#include "lib/mesos/cycle.h"

static inline int64_t least_of(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Returns how much of a plain resource is free beyond what the unmet guarantees need. */
static inline int64_t surplus(const stow_allocator *a, int64_t resource)
{
    return a->available[resource] > a->required_headroom[resource]
               ? a->available[resource] - a->required_headroom[resource]
               : 0;
}

/* Returns whether the cycle's `values` meet the minimum. */
static bool meets_minimum(const struct offer_cycle *cycle, offer_minimum alternatives)
{
    resource_set free = cycle->agent->free;
    EACH (i, alternatives) {
        bool is_met = true;
        for (size_t j = 0; is_met && j < amounts_count(alternatives[i]); j++) {
            int64_t missing = alternatives[i][j].value;
            for (size_t p = 0; missing > 0 && p < list_count(free); p++)
                missing -=
                    free[p]->resource == alternatives[i][j].resource ? cycle->values.at[p] : 0;
            is_met = missing <= 0;
        }
        if (is_met)
            return true;
    }
    return !alternatives;
}

bool offer_could_suffice(struct offer_cycle *cycle, bool only_plain)
{
    const stow_allocator *a = cycle->allocator;
    resource_set free = cycle->agent->free;
    bool has_any = false;
    EACH (i, free) {
        int64_t value = free[i]->quantity;
        if (!resource_is_plain(free[i]))
            value = only_plain ? 0 : value;
        else if (resource_is_scalar(free[i]) && cycle->stage == STAGE_FAIR_SHARE)
            value = least_of(value, surplus(a, free[i]->resource));
        has_any |= (cycle->values.at[i] = value) > 0;
    }
    return has_any && meets_minimum(cycle, a->minimum);
}

/* Sets the cycle's `values` to what the client could be offered. Returns false if that is nothing
 * or, in the first stage, nothing towards its role's guarantee. */
static bool compute_values(struct offer_cycle *cycle, const struct offer_client *client)
{
    const struct offer_role *role = client->role;
    resource_set free = cycle->agent->free;
    bool counts = false;
    EACH (i, free) {
        const struct offer_resource *item = free[i];
        int64_t value = item->quantity, owed = 0;
        if ((item->view.role && !role_is_within(role, item->view.role)) ||
            (is_revocable(&item->view) &&
             !(client->framework->capabilities & STOW_FRAMEWORK_REVOCABLE))) {
            value = 0;
        } else if (resource_is_plain(item) && resource_is_scalar(item) &&
                   cycle->allocator->quotas) {
            if (cycle->stage == STAGE_GUARANTEES)
                owed = least_of(value, amounts_value(role->guarantee, item->resource) -
                                           role_consumed(role, item->resource));
            owed = owed > 0 ? owed : 0;
            value = least_of(least_of(value, role_headroom(role, item->resource)),
                             owed + surplus(cycle->allocator, item->resource));
        }
        cycle->values.at[i] = value > 0 ? value : 0;
        counts |= (cycle->stage == STAGE_GUARANTEES ? owed : value) > 0;
    }
    return counts;
}

static resource_set resources_from_values(const struct offer_cycle *cycle)
{
    struct atoms *atoms = cycle->allocator->atoms;
    resource_set free = cycle->agent->free;
    bool is_all = true;
    EACH (i, free)
        is_all &= cycle->values.at[i] == free[i]->quantity;
    if (is_all)
        return free;
    size_t begin = list_begin(atoms);
    EACH (i, free)
        if (cycle->values.at[i])
            list_add(atoms, cycle->values.at[i] == free[i]->quantity
                                ? free[i]
                                : resource_make_scalar(atoms, free[i], cycle->values.at[i]));
    resource_set offer = list_end(atoms, begin);
    return atoms->failed ? NULL : offer;
}

/* Returns whether one of the client's filters refuses the offer. For a NULL offer, it returns
 * whether a filter refuses every possible offer. */
static bool is_filtered(const struct offer_agent *agent, const struct offer_client *client,
                        resource_set offer)
{
    EACH_IN (i, &agent->filter_groups) {
        const struct filter_group *group = agent->filter_groups.at[i];
        if (client_set_has(&group->clients, client->slot) &&
            (offer ? resources_contain(group->refused, offer) : group->covers_all_free))
            return true;
    }
    return false;
}

resource_set offer_for(struct offer_cycle *cycle, const struct offer_client *client)
{
    const struct offer_agent *agent = cycle->agent;
    if (is_filtered(agent, client, NULL) ||
        (agent->has_gpus && !cycle->allocator->options.offers_gpus_to_all &&
         !(client->framework->capabilities & STOW_FRAMEWORK_GPUS)) ||
        !compute_values(cycle, client) || !meets_minimum(cycle, client->minimum) ||
        (client->constraints && !matcher_matches(client->constraints, agent->attributes)))
        return NULL;
    resource_set offer = resources_from_values(cycle);
    return offer && !is_filtered(agent, client, offer) ? offer : NULL;
}

stow_status offer_make(struct offer_cycle *cycle, struct offer_client *client, resource_set offer)
{
    stow_allocator *a = cycle->allocator;
    struct offer_framework *framework = client->framework;
    const struct offer_allocation *old = allocation_find(cycle->agent, client);
    bool is_new = !old || old->offered_in != a->cycles;
    resource_set added = resources_add(
        a->atoms, is_new ? NULL : (resource_set)cycle->offers.at[old->offer].offer.added, offer);
    size_t count = cycle->offers.count + 1;
    if (!vec_reserve(&cycle->offers, count) || !vec_reserve(&cycle->delivery, count) ||
        !vec_reserve(&cycle->recipients, cycle->recipients.count + 1) ||
        !vec_reserve(&cycle->offered_clients, cycle->offered_clients.count + 1))
        return STOW_ENOMEM;
    struct offer_allocation *allocation = allocation_extend(a, cycle->node, client, offer, true);
    if (!allocation)
        return STOW_ENOMEM;
    vec_put(&cycle->offered_clients, client);
    if (is_new) {
        allocation->offered_in = a->cycles;
        allocation->offer = cycle->offers.count++;
        if (!framework->offer_count++)
            vec_put(&cycle->recipients, (struct recipient){framework->id, framework});
    }
    cycle->offers.at[allocation->offer] = (struct made_offer){
        framework,
        {cycle->agent->id, client->role->name,
         (const stow_offer_resource *const *)allocation->offered, list_count(allocation->offered),
         (const stow_offer_resource *const *)added, list_count(added)}};
    return STOW_OK;
}
