/* Reads the free CPU, memory and devices (such as GPUs) of a node, for the plugins that place
 * devices.
 *
 * A task takes either whole devices or a fraction of one device. Whole devices are interchangeable,
 * so counting them is enough. For fractions, the node lists its devices in the inventory, as
 * made by fractional_devices(), and the task gets a grant of a share of one of them. Amounts named
 * `milli` are in thousandths of a device.
 *
 * Tasks may instead share devices through claims (device_claims.h), which decide what fits. The
 * resource `claimed` then estimates their sizes, and these plugins only score. */
#ifndef SCHED_PLUGINS_DEVICES_H
#define SCHED_PLUGINS_DEVICES_H

#include "sched/engine/device_inventory.h"
#include "sched/engine/plugin.h"

enum {
    DEVICE_MILLI = 1000,
    MAX_SHARED_DEVICES = 64,    /* on one node */
    MAX_DEVICE_UNITS = 1 << 28, /* amounts are capped at this, so that sums cannot overflow */
};

/* The settings of the device plugins. `cpu` and `memory` are resource numbers. */
struct device_settings {
    LIST(char) names; /* the device is the one of these resources with the most capacity */
    /* Optional, and used instead if a node has it: a resource of which a node has DEVICE_MILLI for
     * each device in its last pool, and which tasks have among their `charges`. */
    const char *claimed;
    int64_t cpu, memory;
    int64_t has_fractions; /* if set, the device resource is counted in thousandths */
};
ATOM_LAYOUT(struct device_settings, LINKS(names, claimed), NUMBERS(cpu, memory, has_fractions));

/* A struct device_settings with its resources looked up. */
struct devices {
    const struct resource *cpu, *memory;
    const struct resource *device; /* NULL if no node has a device */
    int64_t milli_per_unit;
    struct cluster *fractions_in; /* NULL unless tasks can take fractions */
    bool are_claimed;
};

/* The size of a task or of a node. */
struct resource_vector {
    int64_t cpu, memory, milli;
};

/* What is still free on one node. */
struct free_resources {
    int64_t cpu, memory;   /* never negative */
    int64_t whole_devices; /* devices that are entirely unused */
    size_t partial_count;  /* devices that are partly used */
    /* For each partly used device: how much is free, and its slot in the node's inventory. */
    int16_t milli_left[MAX_SHARED_DEVICES];
    uint8_t slot_of[MAX_SHARED_DEVICES];
};

/* Returns the pools of a node with up to MAX_SHARED_DEVICES devices, of which tasks take fractions.
 */
LIST(struct device_pool) fractional_devices(struct atoms *atoms, size_t count);

struct devices devices_find(struct cluster *cluster, const struct device_settings *settings);
struct resource_vector size_of_spec(const struct devices *devices, const struct spec *spec);
struct resource_vector size_of_node(const struct devices *devices, node_id node);
/* Returns the cluster's total capacity of devices, in thousandths. */
double devices_total_milli(const struct devices *devices);
/* With fractions, the cache must have inventories; see device_inventories_get(). */
void free_resources_read(const struct devices *devices, node_id node, struct free_resources *out);

static inline int64_t devices_as_milli(const struct devices *devices, int64_t amount)
{
    return (amount < MAX_DEVICE_UNITS ? amount : MAX_DEVICE_UNITS) * devices->milli_per_unit;
}

/* Returns how much of a resource is free on a node, and at least 0. `resource` may be NULL. */
static inline int64_t resource_free_on(const struct resource *resource, node_id node)
{
    int64_t left = resource ? resource->capacity[node] - resource->used[node] : 0;
    return left > 0 ? left : 0;
}

/* Returns the thousandths of a device that are free on a node, over all its devices. */
static inline int64_t devices_free_on(const struct devices *devices, node_id node)
{
    return devices_as_milli(devices, resource_free_on(devices->device, node));
}

static inline bool size_is_fraction(struct resource_vector size)
{
    return size.milli > 0 && size.milli < DEVICE_MILLI;
}

/* Returns how many devices the size touches, rounded up. */
static inline int64_t size_in_devices(struct resource_vector size)
{
    return (size.milli + DEVICE_MILLI - 1) / DEVICE_MILLI;
}

/* Returns the nodes that the spec's node selector and required node affinity allow, or NULL when
 * memory runs out. */
const uint64_t *spec_allowed_nodes(struct cluster *cluster, const struct spec *spec);

#endif
