/* What is free of each device. An inventory is derived from some pools and from the grants that are
 * in force, and is part of the cache. Each bind and rollback updates it in place, without
 * allocating. */
#ifndef SCHED_ENGINE_DEVICE_INVENTORY_H
#define SCHED_ENGINE_DEVICE_INVENTORY_H

#include "sched/engine/cluster.h"

/* An arena aligns to 8 bytes only. */
typedef wide packed_wide __attribute__((aligned(8)));

/* A capacity of a shareable device, or a counter of a pool. */
struct device_supply {
    packed_wide free; /* negative if it is overcommitted */
    int64_t total;
    const char *capacity_name; /* NULL for a counter */
};

/* What a device draws from a counter. A counter that the pool lacks is a supply of 0. */
struct counter_draw {
    uint32_t supply;
    int64_t amount;
};

struct device_slot {
    const struct device *device;
    const struct device_pool *pool;
    const struct counter_draw *counters; /* one for each of the device's */
    uint32_t first_capacity; /* the supplies of a shareable device's capacities begin here */
    uint32_t first_counter;  /* and those of its pool's counters here */
    uint32_t whole_users, share_users;
};

struct device_inventory {
    struct device_slot *slots;
    struct device_supply *supplies;
    uint32_t slot_count, supply_count;
    uint32_t *slot_by_id; /* a hash table of positions plus one */
    unsigned id_bits;
    const struct device_groups *groups; /* for the allocator, which finds them on demand */
};

/* The times here are values of `clock`, which grows with every change, also in a rollback. */
struct device_inventories {
    struct node_devices {
        struct device_inventory *inventory; /* NULL if the node has no pools */
        uint64_t changed_at;                /* its definition, or the use of its devices */
        uint64_t defined_at;                /* its pools */
    } * nodes;
    struct device_inventory *shared; /* NULL if there are no shared pools */
    uint64_t clock, shared_changed_at, defined_at;
    /* The allocator sets this. It picks the devices that a hold reserves if it names none. */
    stow_status (*choose_for_holder)(struct cluster *cluster, task_id holder, node_id node,
                                     LIST(struct grant) *out);
    struct arena scratch; /* for one search of the allocator */
};

/* A named claim. Its tasks and its pin normally agree on one grant. While they do not, as when a
 * live cluster has overruled a decision, the devices of all their grants are in use. */
struct named_claim {
    const struct grant *pinned;
    size_t task_count;
    /* An entry with no users is vacant. None is ever removed, so a rollback always finds room. */
    VEC(struct claim_grant {
        const struct grant *grant;
        size_t users; /* tasks, and the pin */
    })
    grants;
};

/* Returns the cluster's inventories, which last until the cache is cleared. Returns NULL when
 * memory runs out. */
struct device_inventories *device_inventories_get(struct cluster *cluster);

/* Returns NULL if the inventory, which may be NULL, has no such device. */
struct device_slot *device_inventory_find(const struct device_inventory *inventory, const void *id);

/* Returns whether no request but an administrator's can have the device. */
static inline bool device_slot_is_taken(const struct device_slot *slot)
{
    return slot->whole_users || (slot->share_users && !slot->device->is_shareable);
}

static inline bool device_slot_is_used(const struct device_slot *slot)
{
    return slot->whole_users || slot->share_users;
}

/* Returns whether a counter of the device's pool is overdrawn, as after its slices have changed. No
 * device of the pool can then draw on any counter, as in upstream's checkAvailableCounters(). */
bool device_pool_is_overdrawn(const struct device_inventory *inventory,
                              const struct device_slot *slot);

/* Returns the node that a named claim's allocation names, or NO_NODE. */
static inline node_id device_allocation_node(const struct cluster *cluster,
                                             const struct device_allocation *allocation)
{
    const struct map_slot *slot = map_find(&cluster->node_by_name, MAP_KEY(allocation->node));
    return slot ? (node_id)slot->number : NO_NODE;
}

/* The next two are private to the engine, and need the cache to have inventories. */

/* Records that an allocation begins (+1) or ends (-1). `node` may be NO_NODE. */
void device_inventories_account(struct device_inventories *all,
                                const struct device_allocation *allocation, node_id node, int sign);
/* Follows a change to a node's definition. */
void device_inventories_update_node(struct cluster *cluster, node_id node, bool changes_pools);

#endif
