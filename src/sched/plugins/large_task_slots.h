/* A part of the `pack` score that protects space for large tasks, which take several devices. A
 * slot is enough free devices, CPU and memory on one node for one such task. Even a task that needs
 * no device can destroy a slot, by taking its CPU. */
#ifndef SCHED_PLUGINS_LARGE_TASK_SLOTS_H
#define SCHED_PLUGINS_LARGE_TASK_SLOTS_H

#include "sched/plugins/devices.h"

enum {
    MAX_LARGE_KINDS = 32 /* the kinds with the most demand are kept */
};

/* The kinds of large task in the forecast. */
struct large_task_slots {
    size_t count;
    struct large_task_kind {
        struct resource_vector size;
        const uint64_t *nodes; /* the nodes that this kind may use */
        double worth; /* from 0 to 1; high if the kind's slots are rare and it needs most of them */
    } kinds[MAX_LARGE_KINDS];
};

/* Finds the large kinds in the cluster's forecast, whose total demand is `milli`. Returns false
 * when memory runs out. */
bool large_task_slots_find(struct large_task_slots *out, struct cluster *cluster,
                           const struct devices *devices, double milli);
/* Returns the value of the slots in `available`: their thousandths of a device, each times the
 * worth of its kind. */
double large_task_slots_value(const struct large_task_slots *slots, node_id node,
                              const struct free_resources *available);

#endif
