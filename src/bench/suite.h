/* The suites of `bench`. Each times placements from cold, and checks what was placed. */
#ifndef BENCH_SUITE_H
#define BENCH_SUITE_H

#include "engine/kernels.h"
#include "util/text.h"
#include <stowplan/status.h>

enum {
    CHECKED_CHOICES = 12 /* of each case, against the naive twin */
};

struct bench_case {
    const struct suite *suite;
    size_t index;
    char name[80];
    unsigned nodes, tasks;
};

struct bench_run {
    const struct kernels *kernels;
    const char *const *states; /* paths of a cluster to run on top of */
    size_t state_count, repeats;
    double *seconds;   /* written, one for each repeat */
    const char *fault; /* written; NULL if the result is right */
};

struct suite {
    const char *name;
    bool takes_states;
    /* Fills in the case whose first two members are set. False past the last. */
    bool (*describe)(struct bench_case *out);
    /* The same bytes every time, which a peer can be given. `proposal` may stay empty. */
    void (*write)(const struct bench_case *which, struct text *cluster, struct text *proposal);
    /* It fails only for states that cannot be read. */
    stow_status (*measure)(const struct bench_case *which, struct bench_run *run, stow_error *err);
};

extern const struct suite kubernetes_suite, nomad_suite, nomad_mixed_suite;

static inline unsigned bench_draw(uint64_t *seed, size_t below)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)((*seed >> 33) % below);
}

#endif
