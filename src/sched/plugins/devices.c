/* Reads sizes and free devices from specs, the resource columns and the inventory. */
#include "sched/plugins/devices.h"

#include "sched/engine/nodeset.h"
#include "sched/plugins/clauses.h"

#include <string.h>

LIST(struct device_pool) fractional_devices(struct atoms *atoms, size_t count)
{
    LIST(struct device_capacity) capacities =
        list_of_one(atoms, ATOM(atoms, struct device_capacity, atom_private(atoms, "milli"), NULL,
                                DEVICE_MILLI));
    size_t begin = list_begin(atoms);
    for (size_t i = 0; i < count; i++)
        list_add(atoms, ATOM(atoms, struct device, atom_bytes(atoms, &i, sizeof i),
                             .capacities = capacities, .is_shareable = true));
    LIST(struct device) devices = list_end(atoms, begin);
    return devices ? list_of_one(atoms, ATOM(atoms, struct device_pool, NULL, devices)) : NULL;
}

struct devices devices_find(struct cluster *cluster, const struct device_settings *settings)
{
    struct resource *const *all = cluster->resources.at;
    struct devices found = {all[settings->cpu], all[settings->memory], NULL,
                            settings->has_fractions ? 1 : DEVICE_MILLI,
                            settings->has_fractions ? cluster : NULL};
    EACH (i, settings->names) {
        const struct map_slot *slot =
            map_find(&cluster->resource_by_name, MAP_KEY(settings->names[i]));
        if (slot &&
            all[slot->number]->total_capacity > (found.device ? found.device->total_capacity : 0))
            found.device = all[slot->number];
    }
    const struct map_slot *claimed =
        settings->claimed ? map_find(&cluster->resource_by_name, MAP_KEY(settings->claimed)) : NULL;
    if (claimed && all[claimed->number]->total_capacity)
        found = (struct devices){found.cpu, found.memory, all[claimed->number], 1, cluster, true};
    return found;
}

struct resource_vector size_of_spec(const struct devices *devices, const struct spec *spec)
{
    const struct amount *requests = spec->requests;
    return (struct resource_vector){
        amounts_value(requests, devices->cpu->number),
        amounts_value(requests, devices->memory->number),
        devices->device
            ? devices_as_milli(devices,
                               amounts_value(devices->are_claimed ? spec->charges : requests,
                                             devices->device->number))
            : 0};
}

struct resource_vector size_of_node(const struct devices *devices, node_id node)
{
    return (struct resource_vector){
        devices->cpu->capacity[node], devices->memory->capacity[node],
        devices->device ? devices_as_milli(devices, devices->device->capacity[node]) : 0};
}

double devices_total_milli(const struct devices *devices)
{
    return devices->device
               ? (double)devices->device->total_capacity * (double)devices->milli_per_unit
               : 0;
}

const uint64_t *spec_allowed_nodes(struct cluster *cluster, const struct spec *spec)
{
    struct atoms *atoms = &cluster->atoms;
    LIST(struct node_constraint) constraints = spec_clause(spec, CLAUSE_NODE_MATCH);
    size_t begin = list_begin(atoms);
    EACH (i, constraints)
        list_add(atoms, constraints[i]->nodes);
    const matcher *all = list_end(atoms, begin);
    const uint64_t *nodes = atoms->failed ? NULL : nodeset_of_all(cluster, all);
    return nodes && memcmp(nodes, cluster->present, cluster->block_count * sizeof *nodes) == 0
               ? cluster->present
               : nodes;
}

/* A device has as much left as its scarcest capacity has. The first capacity only counts tasks. */
static int64_t claimed_milli_left(const struct device_inventory *inventory,
                                  const struct device_slot *slot)
{
    const struct device_supply *supplies = &inventory->supplies[slot->first_capacity];
    int64_t left =
        slot->whole_users || supplies[0].free <= 0 ? 0 : DEVICE_MILLI - (slot->share_users > 0);
    for (size_t i = 1; left > 0 && slot->share_users && i < list_count(slot->device->capacities);
         i++) {
        int64_t own =
            supplies[i].total ? (int64_t)supplies[i].free * DEVICE_MILLI / supplies[i].total : left;
        left = own < left ? own : left;
    }
    return left;
}

static void read_claimed_devices(const struct devices *devices, node_id node,
                                 struct free_resources *out)
{
    const struct device_inventory *inventory =
        devices->fractions_in->cache.devices->nodes[node].inventory;
    int64_t count = inventory ? devices->device->capacity[node] / DEVICE_MILLI : 0;
    out->whole_devices = 0;
    for (int64_t i = 1; i <= count && i <= inventory->slot_count; i++) {
        int64_t left = claimed_milli_left(inventory, &inventory->slots[inventory->slot_count - i]);
        out->whole_devices += left == DEVICE_MILLI;
        if (left > 0 && left < DEVICE_MILLI && out->partial_count < MAX_SHARED_DEVICES - 1)
            out->milli_left[out->partial_count++] = (int16_t)left;
    }
}

/* While holds are applied, a device may be more than full. A fraction that has no grant counts as
 * taking a whole device. */
void free_resources_read(const struct devices *devices, node_id node, struct free_resources *out)
{
    int64_t milli = devices_free_on(devices, node);
    out->cpu = resource_free_on(devices->cpu, node);
    out->memory = resource_free_on(devices->memory, node);
    out->partial_count = 0;
    if (devices->are_claimed) {
        read_claimed_devices(devices, node, out);
        return;
    }
    const struct device_inventory *inventory =
        devices->fractions_in && devices->device && devices->device->used[node]
            ? devices->fractions_in->cache.devices->nodes[node].inventory
            : NULL;
    /* The devices have one capacity each, and those are the last supplies. */
    uint32_t count = inventory ? inventory->slot_count : 0;
    for (uint32_t i = 0; i < count; i++) {
        int64_t left = (int64_t)inventory->supplies[inventory->supply_count - count + i].free;
        if (left <= 0 || left == DEVICE_MILLI)
            continue;
        out->milli_left[out->partial_count] = (int16_t)left;
        out->slot_of[out->partial_count++] = (uint8_t)i;
        milli -= left;
    }
    out->whole_devices = milli > 0 ? milli / DEVICE_MILLI : 0;
}
