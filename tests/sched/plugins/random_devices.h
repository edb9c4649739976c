/* Builds clusters with devices, and random pools and claims for them. */
#ifndef TESTS_RANDOM_DEVICES_H
#define TESTS_RANDOM_DEVICES_H

#include "sched/plugins/device_claims.h"

enum {
    CLAIM_NAMES = 3
};

struct device_fixture {
    uint64_t seed;
    struct cluster *cluster;
    struct atoms *atoms;
    const struct profile *profile;
    int64_t cpu, plain_gpus;
    size_t spare_devices; /* how many more a task may ask for, which keeps the naive search short */
    bool has_errors; /* some selectors fail or cannot be judged, and some pools are not ready */
    bool has_names;  /* some claims are named */
};

/* With `packs`, the profile keeps devices whole, and preempts for them. */
void device_fixture_open(struct device_fixture *f, uint64_t seed, bool packs);
node_id device_fixture_put_node(struct device_fixture *f, size_t number,
                                LIST(struct device_pool) pools);
struct task_def device_fixture_task(struct device_fixture *f, LIST(struct device_claim) claims,
                                    int64_t priority);

/* Returns the name of the named claim with this number. */
const char *device_fixture_claim_name(struct device_fixture *f, size_t number);

LIST(struct device_pool) random_pools(struct device_fixture *f, bool are_shared);
LIST(struct device_claim) random_claims(struct device_fixture *f);

#endif
