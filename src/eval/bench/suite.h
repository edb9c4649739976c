/* The suites of `bench` that run in this process. Each times its work from cold, and checks it. */
#ifndef EVAL_BENCH_SUITE_H
#define EVAL_BENCH_SUITE_H

#include "base/parse/field.h"
#include "eval/bench/results.h"
#include "sched/engine/kernels.h"

enum {
    CHECKED_CHOICES = 12, /* of each case, against the naive twin */
    DEFAULT_REPEATS = 5,
};

struct bench_case {
    const struct suite *suite;
    size_t index; /* in its sweep */
    const char *name;
    const char *parameters; /* the values that its sweep gave it, unless its name has them */
    const void *settings;   /* the suite's */
    unsigned nodes;
    size_t repeats;
    bool is_large; /* it runs only when it is asked for */
};

/* What the passes of one case share. */
struct bench_run {
    const struct kernels *kernels;
    const char *const *states; /* paths of a cluster to run on top of */
    size_t state_count;
    void (*on_pass)(void *context, size_t done, size_t count); /* optional */
    void *context;
    void *kept; /* the suite's, from one pass to the next */
};

struct suite {
    const char *name;
    const char *scenario; /* the text of its own file */
    /* Fills in the nodes and the settings, which go in the reader's dialect, a struct scenario. */
    void (*read)(struct reader *r, const struct doc *doc, struct bench_case *out);
    /* One run of a whole case, which has the same steps each time. Unless `fault` is NULL, it also
     * asks the naive twin about a sample, and writes there what is wrong. It fails only for input
     * that turns out to be bad. */
    stow_status (*pass)(const struct bench_case *which, struct bench_run *run,
                        struct bench_steps *out, const char **fault, stow_error *err);
    const char *count_names[STEP_COUNTS];

    /* Optional: */
    void (*release)(void *kept);
    /* The same bytes every time, which a peer can be given. `proposal` may stay empty. */
    void (*write)(const struct bench_case *which, struct text *cluster, struct text *proposal);
    bool takes_states;
};

extern const struct suite kubernetes_suite, nomad_suite, mesos_suite, aurora_suite, scale_suite;
/* The files of scenarios/. */
extern const char kubernetes_scenario[], nomad_scenario[], mesos_scenario[], aurora_scenario[],
    scale_scenario[];

/* NULL if there is none. */
const struct suite *suite_named(const char *name);
#define SUITE_NAMES "kubernetes nomad mesos aurora scale"

/* One pass with the twin, which is also the warm-up, and then the timed ones. */
stow_status bench_measure(const struct bench_case *which, struct bench_run run,
                          struct bench_result *out, stow_error *err);

static inline unsigned bench_draw(uint64_t *seed, size_t below)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)((*seed >> 33) % below);
}

#endif
