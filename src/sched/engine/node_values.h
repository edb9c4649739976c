/* Node values give each node a number that depends only on its labels, such as the weight of the
 * preferences that it meets. They are computed once for each subject, and cached. */
#ifndef SCHED_ENGINE_NODE_VALUES_H
#define SCHED_ENGINE_NODE_VALUES_H

#include "sched/engine/cluster.h"

struct node_values {
    int32_t *of;             /* indexed by node; NULL if all values are 0 */
    int32_t lowest, highest; /* no value is outside this range, which includes 0 */
};

/* Two ways to compute the same values for a subject, which is an atom. */
struct values_source {
    /* Adds each node's value to `values`, which starts as zeros. Returns false when memory runs
     * out. */
    bool (*fill)(struct cluster *cluster, const void *subject, int32_t *values);
    /* Returns the value of one node, when its labels have changed. */
    int32_t (*value_of)(const void *subject, label_list labels);
};

/* Returns the cached values, or NULL when memory runs out. */
const struct node_values *node_values_get(struct cluster *cluster,
                                          const struct values_source *source, const void *subject);

/* Updates the node's entry in all cached values. Returns false if that changed some `of`, `lowest`
 * or `highest`. */
bool node_values_update_node(struct cluster *cluster, node_id node);

#endif
