/* The places that nodes have for tasks that take several devices. A task that needs none can spoil
 * one too, by its CPU. */
#ifndef SCHED_PLUGINS_LARGE_TASK_SLOTS_H
#define SCHED_PLUGINS_LARGE_TASK_SLOTS_H

#include "sched/plugins/devices.h"

enum {
    MAX_LARGE_KINDS = 32 /* those that ask for the most */
};

struct large_task_slots {
    size_t count;
    struct large_task_kind {
        struct resource_vector size;
        const uint64_t *nodes; /* that it may use */
        double worth; /* from 0 to 1: high if it needs most of its places, and they are rare */
    } kinds[MAX_LARGE_KINDS];
};

/* For the cluster's forecast, which asks for `milli` in all. False when memory runs out. */
bool large_task_slots_find(struct large_task_slots *out, struct cluster *cluster,
                           const struct devices *devices, double milli);
/* The thousandths of a device in the room's places, each times its worth. */
double large_task_slots_value(const struct large_task_slots *places, node_id node,
                              const struct free_resources *room);

#endif
