/* The results of `bench`, and their JSON format. A figure of 0 means that it was not measured. */
#ifndef EVAL_BENCH_RESULTS_H
#define EVAL_BENCH_RESULTS_H

#include "base/parse/field.h"
#include "eval/bench/machine.h"

#include <stdio.h>

enum {
    RESULTS_FORMAT = 1,
    STEP_COUNTS = 4,
};

/* A part of a case that is timed separately. */
struct bench_step {
    const char *name;
    size_t operations;
    /* The time of one operation: ours, the reference implementation's, and the published one. */
    double seconds, reference_seconds, published_seconds;
    /* Counts that the suite defines, and names in `count_names`. */
    size_t counts[STEP_COUNTS];
    double p50_seconds, p99_seconds;
};

struct bench_steps {
    struct bench_step *at;
    size_t count, capacity;
};

/* The result of one case. */
struct bench_result {
    const char *name, *parameters;
    const char *failure; /* what the check found wrong, or NULL if it passed */
    unsigned nodes;
    size_t repeats;
    double median, fastest, slowest; /* in seconds, for all the steps together */
    int64_t peak_bytes;
    struct bench_steps steps; /* each time is the median of the repeats */
    const char *count_names[STEP_COUNTS];
    const char *peer; /* another scheduler that was timed on the same work, or NULL */
    double peer_seconds;
    const struct bench_result *baseline; /* the same case in an earlier run, or NULL (compare.h) */
};

/* The results of one suite. Initialize them with zeros. */
struct bench_results {
    struct bench_result *at;
    size_t count, capacity;
    const char *suite;
    struct machine machine;
    const struct bench_results *baseline;
    struct arena arena;
};

/* Returns whether the case has one step and no counts, so that it needs no table of steps. */
static inline bool bench_result_is_single_line(const struct bench_result *result)
{
    return result->steps.count == 1 && !result->count_names[0];
}

static inline bool bench_result_has_steps(const struct bench_result *result)
{
    return result->steps.count && !bench_result_is_single_line(result);
}

/* Returns the median of the values, which it sorts. */
double bench_median(double *values, size_t count);
/* Sets the result's median and range from the time of each repeat. It sorts `seconds`. */
void bench_result_time(struct bench_result *result, double *seconds, size_t repeats);

void results_write(const struct bench_results *results, FILE *file);
/* Returns whether the document holds results, rather than a scenario. */
bool results_is_format_of(const struct doc *object);
void results_read(struct reader *r, const struct doc *object, struct bench_results *out);
void results_free(struct bench_results *results);

#endif
