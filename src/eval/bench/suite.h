/* The benchmarks of `stowplan bench` that run in this process. Each suite times its work from a
 * cold cache, and checks a sample of its decisions against the reference implementation
 * (eval/reference).
 *
 *   suite.c        finds a suite by name, and measures one case
 *   scenario.c     reads scenario files, and expands their sweeps
 *   *_scenario.c   read the cases of one suite, and generate their input
 *   *_suite.c      run and check the cases of one suite
 *   results.c      holds the results, and writes and reads them as JSON
 *   compare.c      compares results with a baseline
 *   tables.c       formats results as tables
 *   page.c         saves results as charts and an HTML report
 *   machine.c      describes the machine, and measures peak memory */
#ifndef EVAL_BENCH_SUITE_H
#define EVAL_BENCH_SUITE_H

#include "base/parse/field.h"
#include "eval/bench/results.h"
#include "sched/engine/kernels.h"

enum {
    CHECKED_CHOICES = 12, /* how many placements of each case are checked */
    DEFAULT_REPEATS = 5,
};

struct bench_case {
    const struct suite *suite;
    size_t index; /* among the cases of its sweep */
    const char *name;
    const char *parameters; /* the sweep's values for this case; NULL if the name shows them */
    const void *settings;   /* a struct that the suite defines */
    unsigned nodes;
    size_t repeats;
    bool is_routine; /* the case runs even without --case */
};

/* The state that all passes of one case share. */
struct bench_run {
    const struct kernels *kernels;
    /* The paths after -c. They hold an existing cluster, to which the case's nodes are added. */
    const char *const *cluster_paths;
    size_t cluster_path_count;
    /* Reports progress. It may be NULL. */
    void (*on_pass)(void *context, size_t done, size_t count);
    void *context;
    void *suite_data; /* data that the suite keeps from one pass to the next */
};

struct suite {
    const char *name;
    const char *scenario; /* the text of the suite's built-in scenario file */
    /* Reads one case, and sets its `nodes` and `settings`. It allocates with scenario_array(). */
    void (*read)(struct reader *r, const struct doc *doc, struct bench_case *out);
    /* Runs a whole case once, and appends the same steps to `out` every time. If `failure` is not
     * NULL, it also checks a sample of the decisions, and sets `*failure` if one is wrong. It
     * returns an error only for bad input. */
    stow_status (*pass)(const struct bench_case *bench_case, struct bench_run *run,
                        struct bench_steps *out, const char **failure, stow_error *err);
    const char *count_names[STEP_COUNTS];

    /* The remaining members are optional. This one frees `bench_run.suite_data`. */
    void (*release)(void *suite_data);
    /* Writes the case's input, so that another scheduler can be given it. The output is
     * deterministic, and `proposal` may stay empty. */
    void (*write)(const struct bench_case *bench_case, struct text *cluster, struct text *proposal);
    /* Whether the suite uses `bench_run.cluster_paths`. */
    bool accepts_cluster_paths;
};

extern const struct suite kubernetes_suite, nomad_suite, mesos_suite, aurora_suite, scale_suite,
    topology_suite;
/* The files in scenarios/, which the build embeds. */
extern const char kubernetes_scenario[], nomad_scenario[], mesos_scenario[], aurora_scenario[],
    scale_scenario[], topology_scenario[];

/* Returns the suite with this name, or NULL. */
const struct suite *suite_named(const char *name);
#define SUITE_NAMES "kubernetes nomad mesos aurora scale topology"

/* Measures a case. An untimed first pass warms up and checks the decisions, and the timed passes
 * follow. */
stow_status bench_measure(const struct bench_case *bench_case, struct bench_run run,
                          struct bench_result *out, stow_error *err);

/* Returns a pseudo-random number less than `below`, and advances the seed. */
static inline unsigned bench_draw(uint64_t *seed, size_t below)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)((*seed >> 33) % below);
}

#endif
