/* Fragmentation, as Weng and others define it ("Beware of Fragmentation", USENIX ATC 2023): the
 * free GPUs of a node that a task drawn from the typical ones could not use. */
#ifndef EVAL_REPLAY_FRAGMENTATION_H
#define EVAL_REPLAY_FRAGMENTATION_H

#include "sched/plugins/devices.h"

struct typical_kind {
    struct resource_vector size; /* memory plays no part */
    const uint64_t *nodes;
    double count;
};

/* The commonest kinds of task, which cover 95% of a forecast. */
struct typical {
    struct devices devices;
    double tasks;
    size_t count;
    struct typical_kind *kinds; /* those that ask for a GPU, by their CPU */
};

/* Of the cluster's forecast. It is good until a node changes. */
void typical_make(struct typical *out, struct cluster *cluster,
                  const struct device_settings *settings, struct arena *arena);
/* In thousandths of a GPU; 0 if no typical task asks for one. */
double typical_fragments(const void *typical, node_id node, const struct free_resources *room);

#endif
