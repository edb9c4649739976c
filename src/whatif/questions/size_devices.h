/* Lets the lower bound of `size` count devices as it counts resources. Each column is the devices
 * that one selector accepts. It is the first selector of some request, which in Kubernetes is that
 * of the request's class. A column is kept only if each of its devices serves one request, on one
 * node. */
#ifndef WHATIF_QUESTIONS_SIZE_DEVICES_H
#define WHATIF_QUESTIONS_SIZE_DEVICES_H

#include "sched/engine/device_model.h"
#include "whatif/questions/simulation.h"

enum {
    MAX_DEVICE_COLUMNS = 8
};

struct device_columns {
    size_t count;
    LIST(struct device_selector) at[MAX_DEVICE_COLUMNS]; /* each is a list of one */
};

/* Finds the columns for the tasks and the nodes that the cluster has now. */
struct device_columns device_columns_find(struct cluster *cluster);
/* Returns how many of a column's devices each task of the spec takes, at the least. */
int64_t device_column_need(struct cluster *cluster, LIST(struct device_selector) column,
                           const struct spec *spec);
/* Returns how many of a column's devices are free on the node. With `only_pinned`, the devices of
 * the tasks that are not pinned to the node count as free. */
int64_t device_column_room(struct cluster *cluster, LIST(struct device_selector) column,
                           node_id node, bool only_pinned);

#endif
