/* What `bench` has measured, and the JSON that keeps it. Figures of 0 are absent. */
#ifndef EVAL_BENCH_RESULTS_H
#define EVAL_BENCH_RESULTS_H

#include "base/parse/field.h"
#include "eval/bench/machine.h"

#include <stdio.h>

enum {
    RESULTS_FORMAT = 1,
    STEP_COUNTS = 4,
};

/* A part of a case that is timed by itself. */
struct bench_step {
    const char *name;
    size_t operations;
    double seconds, reference_seconds, published_seconds; /* for one operation */
    size_t counts[STEP_COUNTS];
    double p50_seconds, p99_seconds;
};

struct bench_steps {
    struct bench_step *at;
    size_t count, capacity;
};

struct bench_result {
    const char *name, *parameters;
    const char *failure; /* NULL if it was checked, and is right */
    unsigned nodes;
    size_t repeats;
    double median, fastest, slowest; /* seconds, of all its steps together */
    int64_t peak_bytes;
    struct bench_steps steps; /* each is the median of the repeats */
    const char *count_names[STEP_COUNTS];
    const char *peer; /* a scheduler that was given the same work */
    double peer_seconds;
    const struct bench_result *baseline; /* see compare.h */
};

/* All zeros is empty. */
struct bench_results {
    struct bench_result *at;
    size_t count, capacity;
    const char *suite;
    struct machine machine;
    const struct bench_results *baseline;
    struct arena arena;
};

/* One that only places tasks is shown on one line. */
static inline bool bench_result_is_single_line(const struct bench_result *result)
{
    return result->steps.count == 1 && !result->count_names[0];
}

static inline bool bench_result_has_steps(const struct bench_result *result)
{
    return result->steps.count && !bench_result_is_single_line(result);
}

/* Both sort the values. */
double bench_median(double *values, size_t count);
void bench_result_time(struct bench_result *result, double *seconds, size_t repeats);

void results_write(const struct bench_results *results, FILE *file);
/* Whether it is what results_write() gives, and not a scenario. */
bool results_is_format_of(const struct doc *object);
void results_read(struct reader *r, const struct doc *object, struct bench_results *out);
void results_free(struct bench_results *results);

#endif
