/* Loads a seeded random Kubernetes cluster, for tests that ask it what-if questions. */
#ifndef TESTS_RANDOM_DUMP_H
#define TESTS_RANDOM_DUMP_H

#include "whatif/frontend/frontend.h"

struct random_dump {
    struct frontend_request request;
    struct frontend *frontend;
    struct simulation *sim; /* it has an open trial, as it has for a command */
    stow_error err;
};

/* The nodes are in two pools and three zones, and about `fill` percent of their CPU is in use. The
 * workloads have priorities, budgets, quotas and constraints, and some pods are pending. */
void random_dump_open(struct random_dump *out, uint64_t seed, uint32_t nodes, uint32_t fill);
/* Does the same, and adds the YAML documents of `more` to the dump. */
void random_dump_open_with(struct random_dump *out, uint64_t seed, uint32_t nodes, uint32_t fill,
                           const char *more);
void random_dump_close(struct random_dump *dump);

#endif
