/* Times one scenario, and checks what it placed. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "bench/scenario.h"
#include "engine/kernels.h"

struct measurement {
    /* Of one whole `place` on a newly loaded cluster, with every cache cold. */
    double median_seconds, fastest_seconds, slowest_seconds;
    const char *fault; /* NULL if the result is right */
};

struct measurement measure(const struct scenario *scenario, const struct kernels *kernels,
                           size_t repeats);

#endif
