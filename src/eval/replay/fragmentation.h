/* GPU fragmentation, as Weng and others define it ("Beware of Fragmentation", USENIX ATC 2023): the
 * expected amount of a node's free GPUs that a random task of the typical workload could not
 * use. */
#ifndef EVAL_REPLAY_FRAGMENTATION_H
#define EVAL_REPLAY_FRAGMENTATION_H

#include "sched/plugins/devices.h"

/* The tasks that have the same CPU request, GPU request and node constraint. */
struct task_type {
    struct resource_vector size; /* its memory is ignored */
    /* The set of nodes that the constraint allows, or NULL for all. */
    const uint64_t *nodes;
    double count;
};

/* The most common types of task, which together cover 95% of the cluster's forecast. */
struct typical_workload {
    struct devices devices;
    /* The number of tasks of all these types, including those that ask for no GPU. */
    double tasks;
    size_t count;
    struct task_type *types; /* only the types that ask for a GPU, by ascending CPU */
};

/* Computes the typical workload from the cluster's forecast. It is valid until a node changes. */
void typical_workload_make(struct typical_workload *out, struct cluster *cluster,
                           const struct device_settings *settings, struct arena *arena);
/* Returns a node's fragmentation in thousandths of a GPU, or 0 if no typical task asks for a GPU.
 * `typical` is a struct typical_workload. */
double node_fragmentation(const void *typical, node_id node,
                          const struct free_resources *available);

#endif
