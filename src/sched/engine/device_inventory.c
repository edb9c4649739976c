/* Implements device_inventory.h. Grants name devices by id, so a node's pools can change under its
 * tasks: its inventory is then built again, and the grants are applied to the new one. */
#include "sched/engine/device_inventory.h"

#include "base/core/bits.h"
#include "base/core/mix.h"

static uint32_t *entry_of(const struct device_inventory *inventory, const void *id)
{
    uint64_t mask = bits_first(inventory->id_bits), at = mix(0, MAP_KEY(id)) & mask;
    while (inventory->slot_by_id[at] &&
           inventory->slots[inventory->slot_by_id[at] - 1].device->id != id)
        at = (at + 1) & mask;
    return &inventory->slot_by_id[at];
}

struct device_slot *device_inventory_find(const struct device_inventory *inventory, const void *id)
{
    uint32_t entry = inventory ? *entry_of(inventory, id) : 0;
    return entry ? &inventory->slots[entry - 1] : NULL;
}

bool device_pool_is_overdrawn(const struct device_inventory *inventory,
                              const struct device_slot *slot)
{
    EACH (i, slot->pool->counters)
        if (inventory->supplies[slot->first_counter + i].free < 0)
            return true;
    return false;
}

static void add_supply(struct device_inventory *inventory, int64_t total, const char *capacity_name)
{
    inventory->supplies[inventory->supply_count++] =
        (struct device_supply){total, total, capacity_name};
}

static bool add_pool(struct arena *arena, struct device_inventory *inventory,
                     const struct device_pool *pool)
{
    uint32_t first_counter = inventory->supply_count;
    EACH (i, pool->counters)
        add_supply(inventory, pool->counters[i]->value, NULL);
    add_supply(inventory, 0, NULL); /* list_find() leads here for an unknown counter */
    EACH (i, pool->devices) {
        const struct device *device = pool->devices[i];
        uint32_t *entry = entry_of(inventory, device->id);
        if (*entry)
            continue;
        struct counter_draw *draws = NULL;
        if (device->counters &&
            !(draws = arena_array(arena, list_count(device->counters), sizeof *draws)))
            return false;
        EACH (c, device->counters)
            draws[c] = (struct counter_draw){
                first_counter + (uint32_t)list_find(pool->counters, device->counters[c]->name),
                device->counters[c]->value};
        inventory->slots[inventory->slot_count] =
            (struct device_slot){device, pool, draws, inventory->supply_count, first_counter};
        *entry = ++inventory->slot_count;
        for (size_t c = 0; device->is_shareable && c < list_count(device->capacities); c++)
            add_supply(inventory, device->capacities[c]->value, device->capacities[c]->name);
    }
    return true;
}

/* Makes an inventory in which nothing is in use, or none if there are no pools. */
static bool build(struct arena *arena, LIST(struct device_pool) pools,
                  struct device_inventory **out)
{
    *out = NULL;
    if (!pools)
        return true;
    size_t devices = 0, supplies = 0;
    EACH (p, pools) {
        devices += list_count(pools[p]->devices);
        supplies += list_count(pools[p]->counters) + 1;
        EACH (i, pools[p]->devices)
            if (pools[p]->devices[i]->is_shareable)
                supplies += list_count(pools[p]->devices[i]->capacities);
    }
    struct device_inventory *inventory = arena_array(arena, 1, sizeof *inventory);
    if (!inventory)
        return false;
    inventory->id_bits = bits_needed(devices + devices / 2);
    inventory->slots = arena_array(arena, devices + 1, sizeof *inventory->slots);
    inventory->supplies = arena_array(arena, supplies, sizeof *inventory->supplies);
    inventory->slot_by_id = arena_array(arena, BIT(inventory->id_bits), sizeof(uint32_t));
    if (!inventory->slots || !inventory->supplies || !inventory->slot_by_id)
        return false;
    EACH (p, pools)
        if (!add_pool(arena, inventory, pools[p]))
            return false;
    *out = inventory;
    return true;
}

static void account_device(struct device_inventory *inventory, struct device_slot *slot,
                           const struct allocated_device *use, int sign)
{
    const struct device *device = slot->device;
    bool was_used = device_slot_is_used(slot);
    *(use->access == ACCESS_WHOLE ? &slot->whole_users : &slot->share_users) += (uint32_t)sign;
    if (was_used != device_slot_is_used(slot))
        EACH (i, device->counters)
            inventory->supplies[slot->counters[i].supply].free -=
                (wide)sign * slot->counters[i].amount;
    for (size_t i = 0; device->is_shareable && i < list_count(use->consumed); i++) {
        size_t at = list_find(device->capacities, use->consumed[i]->name);
        if (at < list_count(device->capacities))
            inventory->supplies[slot->first_capacity + at].free -=
                (wide)sign * use->consumed[i]->value;
    }
}

/* Returns whether the inventory has one of the allocation's devices. */
static bool account(struct device_inventory *inventory, const struct device_allocation *allocation,
                    int sign)
{
    bool has_any = false;
    for (size_t i = 0; inventory && i < list_count(allocation->devices); i++) {
        const struct allocated_device *use = allocation->devices[i];
        struct device_slot *slot = device_inventory_find(inventory, use->id);
        if (!slot || use->access == ACCESS_ADMIN)
            continue;
        account_device(inventory, slot, use, sign);
        has_any = true;
    }
    return has_any;
}

void device_inventories_account(struct device_inventories *all,
                                const struct device_allocation *allocation, node_id node, int sign)
{
    all->clock++;
    if (node != NO_NODE && account(all->nodes[node].inventory, allocation, sign))
        all->nodes[node].changed_at = all->clock;
    if (account(all->shared, allocation, sign))
        all->shared_changed_at = all->clock;
}

static void account_own_claims(const struct cluster *cluster, node_id node,
                               struct device_inventory *inventory)
{
    if (!inventory)
        return;
    EACH_TASK_ON (id, cluster, node) {
        LIST(struct grant) grants = task_grants(cluster, id);
        EACH (i, grants)
            if (grants[i]->devices && !grants[i]->claim)
                account(inventory, grants[i]->devices, 1);
    }
}

/* Applies the named claims to all inventories, or only to that of one node. */
static void account_named_claims(const struct cluster *cluster, struct device_inventories *all,
                                 node_id only)
{
    const struct named_claim *claim;
    for (size_t cursor = 0; (claim = map_next_pointer(&cluster->named_claims, &cursor));) {
        EACH_OF (const struct claim_grant, entry, claim->grants.at, claim->grants.count) {
            if (!entry->users)
                continue;
            const struct device_allocation *allocation = entry->grant->devices;
            if (only == NO_NODE)
                device_inventories_account(all, allocation,
                                           device_allocation_node(cluster, allocation), 1);
            else if (allocation->node == cluster->nodes[only].def->name)
                account(all->nodes[only].inventory, allocation, 1);
        }
    }
}

struct device_inventories *device_inventories_get(struct cluster *cluster)
{
    if (cluster->cache.devices)
        return cluster->cache.devices;
    struct arena *arena = &cluster->cache.arena;
    struct device_inventories *all = arena_array(arena, 1, sizeof *all);
    if (!all ||
        !(all->nodes = arena_array(arena, cluster_slot_count(cluster) + 1, sizeof *all->nodes)) ||
        !build(arena, cluster->shared_pools, &all->shared))
        return NULL;
    all->clock = all->defined_at = 1;
    for (node_id node = 0; node < cluster_slot_count(cluster); node++) {
        const struct node_def *def = cluster->nodes[node].def;
        all->nodes[node] = (struct node_devices){NULL, all->clock, all->clock};
        if (def && !build(arena, def->device_pools, &all->nodes[node].inventory))
            return NULL;
        account_own_claims(cluster, node, all->nodes[node].inventory);
        account_own_claims(cluster, node, all->shared);
    }
    account_named_claims(cluster, all, NO_NODE);
    return cluster->cache.devices = all;
}

void device_inventories_update_node(struct cluster *cluster, node_id node, bool changes_pools)
{
    struct device_inventories *all = cluster->cache.devices;
    struct node_devices *own = &all->nodes[node];
    const struct node_def *def = cluster->nodes[node].def;
    own->changed_at = ++all->clock;
    if (!changes_pools)
        return;
    own->defined_at = all->defined_at = all->clock;
    if (!build(&cluster->cache.arena, def ? def->device_pools : NULL, &own->inventory))
        cluster->cache.is_invalid = true;
    if (!own->inventory)
        return;
    account_own_claims(cluster, node, own->inventory);
    account_named_claims(cluster, all, node);
}
