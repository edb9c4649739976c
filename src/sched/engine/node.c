/* Adds, replaces and removes nodes, and manages the resource columns.
 *
 * A change to a node updates the topologies, the image index and the cache in place. */
#include "base/core/bits.h"
#include "base/core/error.h"
#include "sched/engine/cache_update.h"
#include "sched/engine/device_inventory.h"
#include "sched/engine/image_index.h"
#include "sched/engine/undo.h"

#include <assert.h>

/* Grows a resource's columns. Both share one allocation, which is aligned so that no vector
 * straddles two cache lines. */
static bool extend_columns(struct resource *resource, size_t blocks, size_t new_blocks)
{
    enum {
        LINE_BYTES = 64
    };
    size_t count = new_blocks * BLOCK_NODES;
    char *memory = calloc(2 * count * sizeof(int64_t) + LINE_BYTES, 1);
    if (!memory)
        return false;
    array_advise(memory, 2 * count * sizeof(int64_t));
    int64_t *capacity = (int64_t *)(void *)(memory + -(uintptr_t)memory % LINE_BYTES);
    if (blocks) {
        memcpy(capacity, resource->capacity, blocks * BLOCK_NODES * sizeof *capacity);
        memcpy(capacity + count, resource->used, blocks * BLOCK_NODES * sizeof *capacity);
    }
    free(resource->memory);
    resource->memory = memory;
    resource->capacity = capacity;
    resource->used = capacity + count;
    return true;
}

stow_status cluster_resource(struct cluster *cluster, const char *name, int64_t *out)
{
    const struct map_slot *known = map_find(&cluster->resource_by_name, MAP_KEY(name));
    if (known) {
        *out = known->number;
        return STOW_OK;
    }
    if (cluster->resources.count == MAX_RESOURCES)
        return STOW_ERANGE;
    if (!name || !vec_reserve(&cluster->resources, cluster->resources.count + 1) ||
        !map_reserve(&cluster->resource_by_name, 1))
        return STOW_ENOMEM;
    struct resource *resource = calloc(1, sizeof *resource);
    if (!resource)
        return STOW_ENOMEM;
    if (!extend_columns(resource, 0, cluster->block_capacity)) {
        free(resource);
        return STOW_ENOMEM;
    }
    resource->name = name;
    *out = resource->number = (int64_t)cluster->resources.count;
    map_slot(&cluster->resource_by_name, MAP_KEY(name))->number = *out;
    vec_put(&cluster->resources, resource);
    return STOW_OK;
}

void cluster_forget_resources(struct cluster *cluster, size_t count)
{
    while (cluster->resources.count > count) {
        struct resource *resource = cluster->resources.at[--cluster->resources.count];
        map_remove(&cluster->resource_by_name, MAP_KEY(resource->name));
        free(resource->memory);
        free(resource);
    }
}

static stow_status add_block(struct cluster *cluster)
{
    if (cluster_slot_count(cluster) == MAX_NODES)
        return STOW_ERANGE;
    cache_free(&cluster->cache); /* its arrays have an entry for each slot */
    if (cluster->block_count == cluster->block_capacity) {
        uint32_t capacity = cluster->block_capacity, new_capacity = capacity + capacity / 2 + 1;
        if (!array_extend(&cluster->nodes, capacity, new_capacity,
                          BLOCK_NODES * sizeof(struct node)) ||
            !array_extend(&cluster->present, capacity, new_capacity, sizeof(uint64_t)) ||
            !array_extend(&cluster->disabled, capacity, new_capacity, sizeof(uint64_t)))
            return STOW_ENOMEM;
        EACH_IN (i, &cluster->resources)
            if (!extend_columns(cluster->resources.at[i], capacity, new_capacity))
                return STOW_ENOMEM;
        if (!topologies_extend(cluster, new_capacity))
            return STOW_ENOMEM;
        cluster->block_capacity = new_capacity;
    }
    for (node_id i = 0; i < BLOCK_NODES; i++)
        cluster->nodes[cluster_slot_count(cluster) + i] =
            (struct node){.first_task = NO_TASK, .first_holder = NO_TASK};
    cluster->block_count++;
    return STOW_OK;
}

static stow_status find_vacant_slot(struct cluster *cluster, node_id *out)
{
    uint32_t block = cluster->first_open_block;
    while (block < cluster->block_count && cluster->present[block] == UINT64_MAX)
        block++;
    cluster->first_open_block = block;
    if (block == cluster->block_count)
        TRY(add_block(cluster));
    *out = block * BLOCK_NODES + (node_id)__builtin_ctzll(~cluster->present[block]);
    return STOW_OK;
}

static void clear_slot(struct cluster *cluster, node_id node, const struct node_def *old)
{
    EACH_AMOUNT (i, old->capacity) {
        struct resource *resource = cluster->resources.at[old->capacity[i].resource];
        resource->total_capacity -= resource->capacity[node];
        resource->capacity[node] = 0;
    }
    map_remove(&cluster->node_by_name, MAP_KEY(old->name));
    bits_remove(cluster->present, node);
    cluster->node_count--;
    if (cluster->first_open_block > node / BLOCK_NODES)
        cluster->first_open_block = node / BLOCK_NODES;
}

static void fill_slot(struct cluster *cluster, node_id node, const struct node_def *def)
{
    EACH_AMOUNT (i, def->capacity) {
        struct resource *resource = cluster->resources.at[def->capacity[i].resource];
        resource->total_capacity += (wide)def->capacity[i].value - resource->capacity[node];
        resource->capacity[node] = def->capacity[i].value;
        if (resource->largest < def->capacity[i].value)
            resource->largest = def->capacity[i].value;
    }
    map_slot(&cluster->node_by_name, MAP_KEY(def->name))->number = node;
    bits_add(cluster->present, node);
    cluster->node_count++;
}

void apply_node(struct cluster *cluster, node_id node, const struct node_def *def)
{
    const struct node_def *old = cluster->nodes[node].def;
    bool changes_devices = (old ? old->device_pools : NULL) != (def ? def->device_pools : NULL);
    enum node_change change = !old || !def || old->labels != def->labels ? CHANGE_OF_LABELS
                              : old->capacity != def->capacity || changes_devices
                                  ? CHANGE_OF_CAPACITY
                                  : CHANGE_OF_IMAGES;
    cache_before_node_change(cluster, node, change);
    if (old)
        clear_slot(cluster, node, old);
    if (def)
        fill_slot(cluster, node, def);
    cluster->nodes[node].def = def;
    cluster->node_changes += change != CHANGE_OF_IMAGES;
    enum topology_change topologies =
        change == CHANGE_OF_LABELS ? topologies_update_node(cluster, node) : TOPOLOGY_KEEPS_SHAPE;
    if (!image_index_update_node(cluster, node, old ? old->images : NULL))
        cache_clear(&cluster->cache);
    cache_after_node_change(cluster, node, change, topologies);
    if (cluster->cache.devices && change != CHANGE_OF_IMAGES)
        device_inventories_update_node(cluster, node, changes_devices);
    journal_add(&cluster->journal, node);
}

static stow_status set_node(struct cluster *cluster, node_id node, const struct node_def *def)
{
    const struct node_def *old = cluster->nodes[node].def;
    if (old == def)
        return STOW_OK;
    if (!undo_reserve(cluster, 1) || !map_reserve(&cluster->node_by_name, 1))
        return STOW_ENOMEM;
    undo_record(cluster, (struct undo){.kind = UNDO_NODE, .node = node, .atom = old});
    apply_node(cluster, node, def);
    return STOW_OK;
}

stow_status node_put(struct cluster *cluster, const struct node_def *def, node_id *out)
{
    node_id node = node_find(cluster, def->name);
    if (node == NO_NODE)
        TRY(find_vacant_slot(cluster, &node));
    TRY(set_node(cluster, node, def));
    if (out)
        *out = node;
    return STOW_OK;
}

stow_status node_remove(struct cluster *cluster, node_id node)
{
    if (cluster->nodes[node].task_count || cluster->nodes[node].hold_count)
        return STOW_EBUSY;
    return set_node(cluster, node, NULL);
}

void cluster_allow_disabling_nodes(struct cluster *cluster, int64_t reason)
{
    if (cluster->disabled_reason != reason)
        cache_clear(&cluster->cache);
    cluster->disabled_reason = reason;
}

void apply_disabled(struct cluster *cluster, node_id node, bool is_disabled)
{
    (is_disabled ? bits_add : bits_remove)(cluster->disabled, node);
    journal_add(&cluster->journal, node);
}

stow_status node_set_disabled(struct cluster *cluster, node_id node, bool is_disabled)
{
    assert(cluster->disabled_reason);
    if (!undo_reserve(cluster, 1))
        return STOW_ENOMEM;
    undo_record(cluster, (struct undo){.kind = UNDO_DISABLE,
                                       .node = node,
                                       .number = bits_has(cluster->disabled, node)});
    apply_disabled(cluster, node, is_disabled);
    return STOW_OK;
}

node_id node_find(const struct cluster *cluster, const char *name)
{
    const struct map_slot *slot = map_find(&cluster->node_by_name, MAP_KEY(name));
    return slot ? (node_id)slot->number : NO_NODE;
}
