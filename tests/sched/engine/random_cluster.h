/* Seeded random nodes and tasks that use every rule, and a digest of a cluster's state. */
#ifndef TESTS_RANDOM_CLUSTER_H
#define TESTS_RANDOM_CLUSTER_H

#include "sched/plugins/profiles.h"

enum {
    UNIVERSE_SPECS = 10,
    UNIVERSE_APPS = 4,
};

struct universe {
    struct cluster *cluster;
    uint64_t seed;
    uint32_t node_names;
    int64_t memory_unit; /* sometimes too large for the kernels */
    int64_t cpu, memory, gpu, slots, volume_uses;
    const struct spec *specs[UNIVERSE_SPECS];
    bool is_bounded;
};

/* The cluster is empty. */
struct universe universe_create(uint64_t seed, const struct kernels *kernels, uint32_t node_names);
/* Before it has nodes: leaves out the scores that have no bound, and searches wherever it can. */
void universe_bound(struct universe *u);
/* Frees the atoms that neither the cluster nor the universe uses. */
void universe_collect(struct universe *u);

const struct node_def *universe_node(struct universe *u, uint32_t number);
const struct spec *universe_spec(struct universe *u, const struct profile *profile);
struct task_def universe_task(struct universe *u, uint32_t spec);
const char *universe_budget(struct universe *u);

/* Equal for equal states, whatever the caches hold. It also checks the columns against the tasks.
 */
uint64_t state_digest(const struct cluster *cluster);

#endif
