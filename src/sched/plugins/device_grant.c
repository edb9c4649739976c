/* Turns the picks of a search into grants, and checks whether grants are still free. */
#include "sched/engine/device_grants.h"
#include "sched/plugins/device_search.h"

/* Returns a matcher for the nodes that both match. */
static matcher intersect(struct atoms *atoms, matcher a, matcher b)
{
    if (!a || !b || a == b)
        return a ? a : b;
    size_t alternatives = list_begin(atoms);
    EACH (i, a) {
        EACH (j, b) {
            size_t begin = list_begin(atoms);
            list_add_all(atoms, a[i]);
            list_add_all(atoms, b[j]);
            list_add(atoms, list_end_distinct(atoms, begin));
        }
    }
    return list_end_distinct(atoms, alternatives);
}

static const struct allocated_device *allocated_device_of(const struct device_search *s,
                                                          const struct device_pick *pick)
{
    struct atoms *atoms = &s->cluster->atoms;
    const struct search_request *request = pick->request;
    const struct device *device = candidate_device(s, pick->candidate);
    size_t begin = list_begin(atoms);
    for (uint32_t i = 0; i < pick->candidate->share_count; i++)
        list_add(atoms, ATOM(atoms, struct device_amount, device->capacities[i]->name,
                             pick->candidate->draws[i].amount));
    enum device_access access = request->options[request->chosen].def->is_admin ? ACCESS_ADMIN
                                : device->is_shareable                          ? ACCESS_SHARE
                                                                                : ACCESS_WHOLE;
    return ATOM(atoms, struct allocated_device, device->id, list_end(atoms, begin), access,
                request->index, request->chosen);
}

const struct grant *device_search_grant(const struct device_search *s, uint32_t claim,
                                        const char *name)
{
    struct atoms *atoms = &s->cluster->atoms;
    const char *node = s->cluster->nodes[s->node].def->name;
    struct device_allocation allocation = {.claim_index = name ? 0 : claim};
    matcher usable_on = NULL;
    size_t begin = list_begin(atoms);
    EACH_OF (const struct device_pick, pick, s->picks, s->pick_count) {
        if (pick->request->claim != claim)
            continue;
        const struct device *device = candidate_device(s, pick->candidate);
        bool is_shared = s->devices[pick->candidate->device].is_in_shared_pool;
        list_add(atoms, allocated_device_of(s, pick));
        allocation.uses_shared_pools |= is_shared;
        allocation.is_tied_to_node |= !is_shared || device->binds_to_node;
        allocation.node = name && !is_shared ? node : allocation.node;
        usable_on = is_shared ? intersect(atoms, usable_on, device->reach) : usable_on;
    }
    allocation.devices = list_end(atoms, begin);
    if (allocation.is_tied_to_node)
        usable_on =
            name ? matcher_of(atoms, require_value(atoms, atom_private(atoms, KEY_NAME), node))
                 : NULL;
    return ATOM(atoms, struct grant, name, NULL, usable_on,
                .devices = ATOM_OF(atoms, struct device_allocation, &allocation));
}

static bool is_used_as_allowed(const struct device_inventory *inventory, const void *id)
{
    const struct device_slot *slot = device_inventory_find(inventory, id);
    const struct device *device = slot->device;
    if (slot->whole_users + slot->share_users > 1 && device_slot_is_taken(slot))
        return false;
    EACH (i, device->counters)
        if (inventory->supplies[slot->counters[i].supply].free < 0)
            return false;
    for (size_t i = 0; device->is_shareable && i < list_count(device->capacities); i++)
        if (inventory->supplies[slot->first_capacity + i].free < 0)
            return false;
    return true;
}

static bool takes_devices(const struct cluster *cluster, const struct grant *grant)
{
    return grant->devices &&
           (!grant->claim || device_claim_find(cluster, grant->claim, NULL) != grant);
}

/* The grants are added to the inventories, which must then not be overcommitted, and removed. */
bool device_grants_are_free(const struct cluster *cluster, node_id node, LIST(struct grant) grants)
{
    struct device_inventories *all = cluster->cache.devices;
    const struct device_inventory *own = all->nodes[node].inventory;
    bool are_free = true;
    EACH (i, grants)
        if (takes_devices(cluster, grants[i]))
            device_inventories_account(all, grants[i]->devices, node, 1);
    EACH (i, grants) {
        if (!takes_devices(cluster, grants[i]))
            continue;
        are_free &= !grants[i]->claim || !device_claim_find(cluster, grants[i]->claim, NULL);
        EACH (d, grants[i]->devices->devices) {
            const struct allocated_device *use = grants[i]->devices->devices[d];
            are_free &= use->access == ACCESS_ADMIN ||
                        is_used_as_allowed(device_inventory_find(own, use->id) ? own : all->shared,
                                           use->id);
        }
    }
    EACH (i, grants)
        if (takes_devices(cluster, grants[i]))
            device_inventories_account(all, grants[i]->devices, node, -1);
    return are_free;
}
