/* What a benchmark ran on, and the memory that it took, as Linux tells. */
#ifndef EVAL_BENCH_MACHINE_H
#define EVAL_BENCH_MACHINE_H

#include "base/core/arena.h"

#include <stdint.h>

struct machine {
    const char *processor, *system;
    int64_t cores, memory_bytes;
    const char *version, *compiler, *vector_path; /* of the build */
};

struct machine machine_describe(struct arena *arena, const char *vector_path);

/* The most that the process has had resident since the last forgetting. */
int64_t machine_peak_bytes(void);
void machine_reset_peak(void);

#endif
