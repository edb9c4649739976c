/* Written once, in the operations of simd.h. The build defines KERNELS (the symbol),
 * KERNELS_NAME and VECTOR_LANES, and turns off contraction into fused multiply-adds.
 *
 * Each kernel is several short loops over the block, not one long one: the processor overlaps the
 * divisions of short ones. */
#include "sched/engine/kernels.h"

#include "sched/engine/simd.h"

#include <math.h>

enum {
    MAX_VECTORS = 64 / VECTOR_LANES
};

static uint64_t fit(const struct usage_columns *usage, size_t lanes)
{
    words bits = first_lane_bits(), short_lanes = {0};
    for (size_t i = 0; i < lanes; i += VECTOR_LANES, bits <<= VECTOR_LANES) {
        /* Signs, where a comparison would do, because baseline x86-64 has none for 64 bits. */
        words free = (words)(load_wholes(usage->capacity + i) - load_wholes(usage->used + i));
        short_lanes |= bits & -((free | (free - (uint64_t)usage->request)) >> 63);
    }
    return ~union_of(short_lanes);
}

static inline reals capacity_at(struct usage_columns usage, size_t vector)
{
    return to_reals(load_wholes(usage.capacity + vector * VECTOR_LANES));
}

/* With the task's share, and at most the capacity. */
static inline reals used_at(struct usage_columns usage, size_t vector, reals capacity)
{
    return lesser(to_reals(load_wholes(usage.used + vector * VECTOR_LANES) + usage.request),
                  capacity);
}

/* The weights of the resources that each node has, and at least 1. */
static reals weights_at(const struct usage_columns *usages, size_t count, size_t vector)
{
    reals weights = {0};
    for (size_t r = 0; r < count; r++)
        weights += lesser(capacity_at(usages[r], vector), splat(1)) * (double)usages[r].weight;
    return greater(weights, splat(1));
}

static void allocation(const struct usage_columns *usages, size_t count, bool by_used,
                       double weight, double *totals, size_t lanes)
{
    size_t vectors = (lanes + VECTOR_LANES - 1) / VECTOR_LANES;
    reals sums[MAX_VECTORS], smallest = splat(1);
    double all_weights = 0;
    if (!count)
        return;
    for (size_t r = 0; r < count; r++) {
        struct usage_columns usage = usages[r];
        all_weights += (double)usage.weight;
        for (size_t v = 0; v < vectors; v++) {
            reals capacity = capacity_at(usage, v), used = used_at(usage, v, capacity);
            reals part = by_used ? used : capacity - used;
            reals score =
                truncated(part * 100 / greater(capacity, splat(1))) * (double)usage.weight;
            sums[v] = r ? sums[v] + score : score;
            smallest = lesser(smallest, capacity);
        }
    }
    /* The sums are small whole numbers, so half a unit absorbs the error of a reciprocal. */
    double reciprocal = 1 / all_weights;
    bool some_lack_one = union_of((words)(smallest == 0));
    for (size_t v = 0; v < vectors; v++) {
        reals mean =
            some_lack_one ? sums[v] / weights_at(usages, count, v) : (sums[v] + 0.5) * reciprocal;
        add_to(totals + v * VECTOR_LANES, truncated(mean) * weight);
    }
}

static void balance(const struct usage_columns usages[2], double weight, double *totals,
                    size_t lanes)
{
    size_t vectors = (lanes + VECTOR_LANES - 1) / VECTOR_LANES;
    struct usage_columns first = usages[0], second = usages[1];
    reals gaps[MAX_VECTORS];
    for (size_t v = 0; v < vectors; v++) {
        reals a = capacity_at(first, v), b = capacity_at(second, v);
        reals gap = used_at(first, v, a) / greater(a, splat(1)) -
                    used_at(second, v, b) / greater(b, splat(1));
        /* A node that lacks either has no gap, and one that has both has a capacity of 1 or more.
         */
        gaps[v] = lesser((reals)((wholes)gap & INT64_MAX), lesser(a, b));
    }
    for (size_t v = 0; v < vectors; v++)
        add_to(totals + v * VECTOR_LANES, truncated((1 - gaps[v] / 2) * 100) * weight);
}

/* For -20 to 20, within 1e-14 of its size. libm's exp10 is scalar, and differs between systems. */
static inline reals ten_to_the(reals power)
{
    const double rounder = 0x1.8p52; /* adding it leaves the nearest whole number in the low bits */
    reals twos = power * 3.321928094887362, rounded = twos + rounder;
    reals x = (twos - (rounded - rounder)) * M_LN2, x2 = x * x, x4 = x2 * x2;
    reals low = (1 + x) + x2 * (1.0 / 2 + x * (1.0 / 6));
    reals middle = (1.0 / 24 + x * (1.0 / 120)) + x2 * (1.0 / 720 + x * (1.0 / 5040));
    reals high = (1.0 / 40320 + x * (1.0 / 362880)) + x2 * (1.0 / 3628800 + x * (1.0 / 39916800));
    return (reals)((words)(low + x4 * (middle + x4 * high)) + ((words)rounded << 52));
}

/* The share is negative on a node that would be over its capacity. */
static inline reals free_share(struct usage_columns usage, size_t vector)
{
    reals used = to_reals(load_wholes(usage.used + vector * VECTOR_LANES) + usage.request);
    return greater(1 - used / greater(capacity_at(usage, vector), splat(1)), splat(-20));
}

static void packing(const struct usage_columns usages[2], bool by_used, double weight,
                    double *totals, size_t lanes)
{
    size_t vectors = (lanes + VECTOR_LANES - 1) / VECTOR_LANES;
    reals sums[MAX_VECTORS];
    for (size_t v = 0; v < vectors; v++)
        sums[v] = ten_to_the(free_share(usages[0], v));
    for (size_t v = 0; v < vectors; v++) {
        reals sum = sums[v] + ten_to_the(free_share(usages[1], v));
        reals score = by_used ? 20 - sum : sum - 2;
        add_to(totals + v * VECTOR_LANES,
               lesser(greater(score, splat(0)), splat(18)) * (weight / 18));
    }
}

static unsigned best(const double *scores, uint64_t members, double to_beat)
{
    reals tops[MAX_VECTORS];
    words bits = first_lane_bits();
#pragma GCC unroll 32
    for (size_t v = 0; v < MAX_VECTORS; v++, bits <<= VECTOR_LANES)
        tops[v] = pick((wholes)((bits & members) == 0), splat(-INFINITY),
                       load_reals(scores + v * VECTOR_LANES));
#pragma GCC unroll 5
    for (size_t half = MAX_VECTORS / 2; half; half /= 2)
#pragma GCC unroll 16
        for (size_t v = 0; v < half; v++)
            tops[v] = greater(tops[v], tops[v + half]);
    double top = highest_of(tops[0]);
    if (top <= to_beat)
        return NO_LANE;

    words at_top = {0};
    bits = first_lane_bits();
#pragma GCC unroll 32
    for (size_t v = 0; v < MAX_VECTORS; v++, bits <<= VECTOR_LANES)
        at_top |= bits & (words)(load_reals(scores + v * VECTOR_LANES) == top);
    return (unsigned)__builtin_ctzll(union_of(at_top) & members);
}

static uint32_t highest_mean(double *sums, double *terms, double *second, uint32_t *ids,
                             size_t count)
{
    for (; count % VECTOR_LANES; count++) {
        sums[count] = second[count] = -INFINITY;
        terms[count] = 1;
        ids[count] = 0;
    }
    reals nothing = splat(-INFINITY), top = nothing, top_second = nothing, top_id = nothing;
    for (size_t i = 0; i < count; i += VECTOR_LANES) {
        reals mean = load_reals(sums + i) / load_reals(terms + i);
        memcpy(sums + i, &mean, sizeof mean);
        top = greater(top, mean);
    }
    top = splat(highest_of(top));
    for (size_t i = 0; i < count; i += VECTOR_LANES) {
        reals tied = pick((wholes)(load_reals(sums + i) == top), load_reals(second + i), nothing);
        memcpy(sums + i, &tied, sizeof tied);
        top_second = greater(top_second, tied);
    }
    top_second = splat(highest_of(top_second));
    for (size_t i = 0; i < count; i += VECTOR_LANES) {
        narrow_wholes own;
        memcpy(&own, ids + i, sizeof own);
        top_id = greater(top_id, pick((wholes)(load_reals(sums + i) == top_second),
                                      -__builtin_convertvector(own, reals), nothing));
    }
    return (uint32_t)-highest_of(top_id);
}

extern const struct kernels KERNELS;
const struct kernels KERNELS = {KERNELS_NAME, fit,  allocation,  balance,
                                packing,      best, highest_mean};
