/* A slow, obvious twin of the device allocator. It keeps no state: it adds up what is in use from
 * the tasks' grants each time, and tries every set of devices without pruning. */
#ifndef TESTS_NAIVE_DEVICES_H
#define TESTS_NAIVE_DEVICES_H

#include "sched/plugins/device_claims.h"

enum {
    NAIVE_MAX = 512 /* devices on a node, picks, and grants in force */
};

struct naive_solution {
    enum reason reason; /* REASON_NONE if the claims can be met */
    size_t count;
    struct naive_pick {
        const struct device *device;
        const struct device_pool *pool;
        const struct device_option *option;
        size_t claim;
    } picks[NAIVE_MAX];
};

/* Solves the claims on one node. `pins` are the grants that device_claim_pin() has set. */
void naive_solve(const struct cluster *cluster, LIST(struct grant) pins,
                 const struct device_needs *needs, node_id node, struct naive_solution *out);

/* Returns whether a device that the node reaches is given twice, or a capacity or counter is
 * overdrawn. */
bool naive_is_overcommitted(const struct cluster *cluster, LIST(struct grant) pins, node_id node);

/* Returns the mean, over the names of the capacities of the node's own shareable devices, of the
 * percentage that is in use. */
double naive_fullness(const struct cluster *cluster, LIST(struct grant) pins, node_id node);

#endif
