/* What `bench` prints. */
#ifndef CLI_BENCH_REPORT_H
#define CLI_BENCH_REPORT_H

#include "bench/suite.h"
#include "cli/options.h"

struct bench_result {
    struct bench_case of;
    double median, fastest, slowest; /* seconds */
    const char *fault;
    struct bench_steps steps;
};

/* All of one suite. */
struct bench_results {
    struct bench_result *at;
    size_t count, room;
};

void bench_report(const struct options *options, const struct bench_results *results);

#endif
