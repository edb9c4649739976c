/* The SIMD arithmetic for filtering and scoring a block of nodes, with one node in each lane.
 * kernels.c is compiled once for each instruction set, and all copies give identical results.
 *
 * A kernel reads and writes whole vectors, so arrays must have space for `lanes` rounded up to a
 * multiple of LANE_GROUP. */
#ifndef SCHED_ENGINE_KERNELS_H
#define SCHED_ENGINE_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LANE_GROUP = 8,
    NO_LANE = 64,
};

/* The scoring kernels divide in doubles, which rounds down exactly while an amount times 100 is
 * below 2^53. Callers must use integer arithmetic when a column or a request reaches this limit. */
#define EXACT_AMOUNT_LIMIT (INT64_C(1) << 45)

/* The capacity and usage of one resource on some nodes, with the request of the task being placed
 * and the resource's weight in a score. */
struct usage_columns {
    const int64_t *capacity, *used;
    int64_t request, weight;
};

/* The kernels for one instruction set. The scoring kernels add their results to `totals`. */
struct kernels {
    const char *name;
    /* Returns the lanes where the request fits. Bits past `lanes` are arbitrary. */
    uint64_t (*fit)(const struct usage_columns *usage, size_t lanes);
    /* Computes LeastAllocated, or MostAllocated if `by_used`: `weight` times the weighted mean of
     * the percentages free or used, each rounded down. */
    void (*allocation)(const struct usage_columns *usages, size_t count, bool by_used,
                       double weight, double *totals, size_t lanes);
    /* Computes BalancedAllocation for two resources: `weight` times 100 * (1 - half the difference
     * between their fractions in use). */
    void (*balance)(const struct usage_columns usages[2], double weight, double *totals,
                    size_t lanes);
    /* Computes Nomad's bin-packing score, from 0 to 1, times `weight`. Let T be the sum over two
     * resources of 10^(fraction left free). The score is (20 - T) / 18 if `by_used`, and otherwise
     * (T - 2) / 18. */
    void (*packing)(const struct usage_columns usages[2], bool by_used, double weight,
                    double *totals, size_t lanes);
    /* Returns the first lane of `members` that has the highest score in a block, or NO_LANE if that
     * score is not above `to_beat`. */
    unsigned (*best)(const double *scores, uint64_t members, double to_beat);
    /* Returns the lanes of a block whose scores are at least `least`. */
    uint64_t (*at_least)(const double *scores, double least);
    /* Returns the lanes of a block that have the value `wanted`. */
    uint64_t (*equal)(const uint32_t *values, uint32_t wanted);

    /* Returns the id of the candidate with the highest mean, sums[i] / terms[i]. Ties go to the
     * highest `second`, and then to the lowest id. Overwrites `sums`, and pads every array. */
    uint32_t (*highest_mean)(double *sums, double *terms, double *second, uint32_t *ids,
                             size_t count);

    const struct index_kernels *index; /* see index_kernels.h */
};

/* Returns the kernels that this processor can run, fastest first, and NULL past the last. */
const struct kernels *kernels_available(size_t index);
/* Returns the kernels with this name, or the fastest if `name` is NULL. Returns NULL if the name is
 * unknown or this processor cannot run them. */
const struct kernels *kernels_choose(const char *name);

#endif
