/* Generates seeded random nodes and tasks that exercise every plugin of the Kubernetes profile, and
 * computes a digest of a cluster's state. */
#ifndef TESTS_RANDOM_CLUSTER_H
#define TESTS_RANDOM_CLUSTER_H

#include "sched/plugins/profiles.h"

enum {
    RANDOM_SPECS = 10,
    RANDOM_APPS = 4,
};

struct random_cluster {
    struct cluster *cluster;
    uint64_t seed;
    uint32_t node_names;
    int64_t memory_unit; /* sometimes too large for the SIMD kernels */
    int64_t cpu, memory, gpu, slots, volume_uses;
    const struct spec *specs[RANDOM_SPECS];
    bool shares_hosts; /* a few nodes have the same host label */
};

/* Creates an empty cluster and some random specs. `node_names` is the number of distinct nodes that
 * the test will use. */
struct random_cluster random_cluster_create(uint64_t seed, const struct kernels *kernels,
                                            uint32_t node_names);
/* Makes the engine search the node index whenever it can. */
void random_cluster_force_search(struct random_cluster *rc);
/* Frees the atoms that neither the cluster nor `specs` uses. */
void random_cluster_collect(struct random_cluster *rc);

const struct node_def *random_node(struct random_cluster *rc, uint32_t number);
/* Returns a node's definition with one part drawn again: its images, its capacity, its taints or
 * one label. */
const struct node_def *random_node_update(struct random_cluster *rc, const struct node_def *old);
const struct spec *random_spec(struct random_cluster *rc, const struct profile *profile);
struct task_def random_task(struct random_cluster *rc, uint32_t spec);
const char *random_budget(struct random_cluster *rc);

/* Returns a hash that is equal for equal states, whatever is cached. Also checks that the resource
 * columns agree with the tasks. */
uint64_t state_digest(const struct cluster *cluster);

#endif
