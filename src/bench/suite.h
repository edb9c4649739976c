/* The suites of `bench`. Each times its work from cold, and checks the result. */
#ifndef BENCH_SUITE_H
#define BENCH_SUITE_H

#include "doc/field.h"
#include "engine/kernels.h"

enum {
    CHECKED_CHOICES = 12, /* of each case, against the naive twin */
    STEP_COUNTS = 3,
};

struct bench_case {
    const struct suite *suite;
    size_t index; /* in its suite, or from a scenario file in its sweep */
    char name[80];
    unsigned nodes, tasks;
    bool is_large; /* it runs only when it is asked for */
    /* From a scenario file: */
    const char *parameters; /* the values that its sweep gave it */
    const void *settings;   /* the suite's */
};

/* A part of a case that is timed by itself. Figures of 0 are absent. */
struct bench_step {
    const char *name;
    size_t operations;
    double seconds, twin_seconds, published_seconds; /* for one operation */
    size_t counts[STEP_COUNTS];
};

struct bench_steps {
    struct bench_step *at;
    size_t count, room;
};

struct bench_run {
    const struct kernels *kernels;
    const char *const *states; /* paths of a cluster to run on top of */
    size_t state_count, repeats;
    double *seconds;          /* written, one for each repeat */
    const char *fault;        /* written; NULL if the result is right */
    struct bench_steps steps; /* written; each is the median of the repeats */
};

struct suite {
    const char *name;
    bool takes_states;
    /* Fills in the case whose first two members are set. False past the last. */
    bool (*describe)(struct bench_case *out);
    /* The same bytes every time, which a peer can be given. `proposal` may stay empty. */
    void (*write)(const struct bench_case *which, struct text *cluster, struct text *proposal);
    /* It fails only for input that turns out to be bad. */
    stow_status (*measure)(const struct bench_case *which, struct bench_run *run, stow_error *err);

    /* A suite of scenario files has these in place of `describe` and `write`: */
    const char *scenario; /* the text of its own */
    const char *count_names[STEP_COUNTS];
    /* Fills in the nodes and the settings, which go in the reader's dialect, an arena. */
    void (*read)(struct reader *r, const struct doc *doc, struct bench_case *out);
};

extern const struct suite kubernetes_suite, nomad_suite, nomad_mixed_suite, mesos_suite,
    aurora_suite;
extern const char mesos_scenario[], aurora_scenario[]; /* the files of scenarios/ */

/* NULL if there is none. */
const struct suite *suite_named(const char *name);
#define SUITE_NAMES "kubernetes, nomad, nomad-mixed, mesos, aurora"

/* One run of a whole case, which has the same steps each time. Unless `fault` is NULL, it also
 * times the naive twin on a sample, and writes there if they disagree. */
typedef stow_status bench_pass(const struct bench_case *which, struct bench_steps *out,
                               const char **fault, stow_error *err);
/* A `measure`: one pass with the twin, which is also the warm-up, and then the repeats. */
stow_status bench_measure_passes(const struct bench_case *which, bench_pass *pass,
                                 struct bench_run *run, stow_error *err);
/* Sorts them. */
double bench_median(double *values, size_t count);

static inline unsigned bench_draw(uint64_t *seed, size_t below)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)((*seed >> 33) % below);
}

#endif
