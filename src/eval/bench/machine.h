/* Describes the machine that a benchmark runs on, and measures its peak memory. */
#ifndef EVAL_BENCH_MACHINE_H
#define EVAL_BENCH_MACHINE_H

#include "base/core/arena.h"

#include <stdint.h>

struct machine {
    const char *processor, *system;
    int64_t cores, memory_bytes;
    const char *version, *compiler, *vector_path; /* these describe the build of stowplan */
};

struct machine machine_describe(struct arena *arena, const char *vector_path);

/* Returns the process's peak resident memory since the last machine_reset_peak(). */
int64_t machine_peak_bytes(void);
void machine_reset_peak(void);

#endif
