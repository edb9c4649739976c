/* A node's room, for the rules that know of devices.
 *
 * A task takes whole devices, or a share of one. Whole devices are all alike, so their count is
 * enough. A share is a grant, which charges one column: the device that it is on. */
#ifndef SCHED_PLUGINS_DEVICES_H
#define SCHED_PLUGINS_DEVICES_H

#include "sched/engine/plugin.h"

enum {
    DEVICE_MILLI = 1000,
    MAX_SHARED_DEVICES = 64,    /* on one node */
    MAX_DEVICE_UNITS = 1 << 28, /* no node has so many, and sums of them cannot overflow */
};

/* An atom. */
struct device_settings {
    LIST(char) names; /* the device is whichever of these resources the cluster has most of */
    /* Resources, by number. If there are any, amounts of the device are thousandths, and no node
     * has more devices than this lists. */
    const struct amount *device_columns;
    int64_t cpu, memory;
};
ATOM_LAYOUT(struct device_settings, LINKS(names, device_columns), NUMBERS(cpu, memory));

struct devices {
    const struct resource *cpu, *memory;
    const struct resource *device; /* NULL if no node has one */
    int64_t milli_per_unit;
    size_t column_count;
    const struct resource *columns[MAX_SHARED_DEVICES];
};

/* What a task asks for. */
struct resource_vector {
    int64_t cpu, memory, milli;
};

struct free_resources {
    int64_t cpu, memory;   /* free, and never negative */
    int64_t whole_devices; /* untouched devices */
    size_t partial_count;  /* of the devices that are partly used */
    int16_t milli_left[MAX_SHARED_DEVICES];
    uint8_t column_of[MAX_SHARED_DEVICES];
};

struct devices devices_find(const struct cluster *cluster, const struct device_settings *settings);
struct resource_vector size_of_spec(const struct devices *devices, const struct spec *spec);
struct resource_vector size_of_node(const struct devices *devices, node_id node);
/* In thousandths. */
double devices_total_milli(const struct devices *devices);
void free_resources_read(const struct devices *devices, node_id node, struct free_resources *out);

static inline int64_t devices_as_milli(const struct devices *devices, int64_t amount)
{
    return (amount < MAX_DEVICE_UNITS ? amount : MAX_DEVICE_UNITS) * devices->milli_per_unit;
}

/* `resource` may be NULL. */
static inline int64_t resource_free_on(const struct resource *resource, node_id node)
{
    int64_t left = resource ? resource->capacity[node] - resource->used[node] : 0;
    return left > 0 ? left : 0;
}

static inline int64_t devices_free_on(const struct devices *devices, node_id node)
{
    return devices_as_milli(devices, resource_free_on(devices->device, node));
}

static inline bool size_is_fraction(struct resource_vector size)
{
    return size.milli > 0 && size.milli < DEVICE_MILLI;
}

static inline int64_t size_in_devices(struct resource_vector size)
{
    return (size.milli + DEVICE_MILLI - 1) / DEVICE_MILLI;
}

/* The nodes that the spec's selectors and affinity allow. NULL when memory runs out. */
const uint64_t *spec_allowed_nodes(struct cluster *cluster, const struct spec *spec);

#endif
