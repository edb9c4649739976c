/* The arithmetic of the pass over nodes. kernels.c is compiled once for each instruction set, and
 * every path gives the same results to the bit.
 *
 * A kernel reads and writes whole vectors: `lanes` rounded up to LANE_GROUP. */
#ifndef SCHED_ENGINE_KERNELS_H
#define SCHED_ENGINE_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LANE_GROUP = 8,
    NO_LANE = 64,
};

/* The scoring kernels divide in doubles, which floors exactly while amounts times 100 stay below
 * 2^53. Callers use integers when a column or a request reaches this. */
#define EXACT_AMOUNT_LIMIT (INT64_C(1) << 45)

/* One resource on some nodes, with a task's share on top. */
struct usage_columns {
    const int64_t *capacity, *used;
    int64_t request, weight;
};

struct kernels {
    const char *name;
    /* The lanes where `request` more fits. Bits past `lanes` are arbitrary. */
    uint64_t (*fit)(const struct usage_columns *usage, size_t lanes);
    /* Adds `weight` times the weighted mean of the whole percentages free, or used. */
    void (*allocation)(const struct usage_columns *usages, size_t count, bool by_used,
                       double weight, double *totals, size_t lanes);
    /* Adds `weight` times 100 (1 - half the gap between the shares used of two resources). */
    void (*balance)(const struct usage_columns usages[2], double weight, double *totals,
                    size_t lanes);
    /* Adds `weight` times a number from 0 to 1: with T the sum over two resources of 10 to the
     * power of the share left free, (20 - T) / 18 if `by_used`, or else (T - 2) / 18. */
    void (*packing)(const struct usage_columns usages[2], bool by_used, double weight,
                    double *totals, size_t lanes);
    /* The first lane with the highest score among `members` of a block, or NO_LANE if that is not
     * above `to_beat`. */
    unsigned (*best)(const double *scores, uint64_t members, double to_beat);

    /* Of `count` candidates, the one with the highest sum for each term; then the highest `second`;
     * then the lowest id, which is returned. It overwrites `sums`, and pads every array. */
    uint32_t (*highest_mean)(double *sums, double *terms, double *second, uint32_t *ids,
                             size_t count);
};

/* The paths that this processor can run, fastest first; NULL past the last. */
const struct kernels *kernels_available(size_t index);
/* The named path, or the fastest for NULL. NULL if it is unknown or cannot run here. */
const struct kernels *kernels_choose(const char *name);

#endif
