/* Implements the kernels once, with the operations of simd.h. For each instruction set, the build
 * defines KERNELS (the symbol), KERNELS_NAME and VECTOR_LANES. It also turns off fused
 * multiply-adds, which would change the rounding.
 *
 * Each kernel runs several short loops over the block instead of one long loop, because the
 * processor can overlap the divisions of a short loop. */
#include "sched/engine/kernels.h"

#include "sched/engine/index_kernels.h"
#include "sched/engine/simd.h"

#include <math.h>

enum {
    MAX_VECTORS = 64 / VECTOR_LANES
};

static uint64_t fit(const struct usage_columns *usage, size_t lanes)
{
    u64_vector bits = first_lane_bits(), short_lanes = {0};
    for (size_t i = 0; i < lanes; i += VECTOR_LANES, bits <<= VECTOR_LANES) {
        /* This tests sign bits, because baseline x86-64 cannot compare 64-bit vectors. */
        u64_vector free = (u64_vector)(load_i64(usage->capacity + i) - load_i64(usage->used + i));
        short_lanes |= bits & -((free | (free - (uint64_t)usage->request)) >> 63);
    }
    return ~or_lanes(short_lanes);
}

static inline f64_vector capacity_at(struct usage_columns usage, size_t vector)
{
    return to_f64(load_i64(usage.capacity + vector * VECTOR_LANES));
}

/* Returns the usage with the task's request added, but at most the capacity. */
static inline f64_vector used_at(struct usage_columns usage, size_t vector, f64_vector capacity)
{
    return vector_min(to_f64(load_i64(usage.used + vector * VECTOR_LANES) + usage.request),
                      capacity);
}

/* Returns, for each node, the sum of the weights of the resources that it has, but at least 1. */
static f64_vector weights_at(const struct usage_columns *usages, size_t count, size_t vector)
{
    f64_vector weights = {0};
    for (size_t r = 0; r < count; r++)
        weights += vector_min(capacity_at(usages[r], vector), splat(1)) * (double)usages[r].weight;
    return vector_max(weights, splat(1));
}

static void allocation(const struct usage_columns *usages, size_t count, bool by_used,
                       double weight, double *totals, size_t lanes)
{
    size_t vectors = (lanes + VECTOR_LANES - 1) / VECTOR_LANES;
    f64_vector sums[MAX_VECTORS], smallest = splat(1);
    double all_weights = 0;
    if (!count)
        return;
    for (size_t r = 0; r < count; r++) {
        struct usage_columns usage = usages[r];
        all_weights += (double)usage.weight;
        for (size_t v = 0; v < vectors; v++) {
            f64_vector capacity = capacity_at(usage, v), used = used_at(usage, v, capacity);
            f64_vector part = by_used ? used : capacity - used;
            f64_vector score =
                truncated(part * 100 / vector_max(capacity, splat(1))) * (double)usage.weight;
            sums[v] = r ? sums[v] + score : score;
            smallest = vector_min(smallest, capacity);
        }
    }
    /* The sums are small integers, so adding 0.5 absorbs the rounding error of the reciprocal. */
    double reciprocal = 1 / all_weights;
    bool some_lack_one = or_lanes((u64_vector)(smallest == 0));
    for (size_t v = 0; v < vectors; v++) {
        f64_vector mean =
            some_lack_one ? sums[v] / weights_at(usages, count, v) : (sums[v] + 0.5) * reciprocal;
        add_to(totals + v * VECTOR_LANES, truncated(mean) * weight);
    }
}

static void balance(const struct usage_columns usages[2], double weight, double *totals,
                    size_t lanes)
{
    size_t vectors = (lanes + VECTOR_LANES - 1) / VECTOR_LANES;
    struct usage_columns first = usages[0], second = usages[1];
    f64_vector gaps[MAX_VECTORS];
    for (size_t v = 0; v < vectors; v++) {
        f64_vector a = capacity_at(first, v), b = capacity_at(second, v);
        f64_vector gap = used_at(first, v, a) / vector_max(a, splat(1)) -
                         used_at(second, v, b) / vector_max(b, splat(1));
        /* A gap is at most 1, so taking the minimum with the capacities only changes the gap of a
         * node that lacks a resource, to 0. */
        gaps[v] = vector_min((f64_vector)((i64_vector)gap & INT64_MAX), vector_min(a, b));
    }
    for (size_t v = 0; v < vectors; v++)
        add_to(totals + v * VECTOR_LANES, truncated((1 - gaps[v] / 2) * 100) * weight);
}

/* Returns 10^power, for powers from -20 to 20, with a relative error below 1e-14. libm's exp10 is
 * scalar, and its results differ between systems. */
static inline f64_vector ten_to_the(f64_vector power)
{
    const double rounder = 0x1.8p52; /* adding this leaves the nearest integer in the low bits */
    f64_vector twos = power * 3.321928094887362, rounded = twos + rounder;
    f64_vector x = (twos - (rounded - rounder)) * M_LN2, x2 = x * x, x4 = x2 * x2;
    f64_vector low = (1 + x) + x2 * (1.0 / 2 + x * (1.0 / 6));
    f64_vector middle = (1.0 / 24 + x * (1.0 / 120)) + x2 * (1.0 / 720 + x * (1.0 / 5040));
    f64_vector high =
        (1.0 / 40320 + x * (1.0 / 362880)) + x2 * (1.0 / 3628800 + x * (1.0 / 39916800));
    return (f64_vector)((u64_vector)(low + x4 * (middle + x4 * high)) +
                        ((u64_vector)rounded << 52));
}

/* Returns the fraction left free with the task added. It is negative on an overcommitted node. */
static inline f64_vector free_fraction(struct usage_columns usage, size_t vector)
{
    f64_vector used = to_f64(load_i64(usage.used + vector * VECTOR_LANES) + usage.request);
    return vector_max(1 - used / vector_max(capacity_at(usage, vector), splat(1)), splat(-20));
}

static void packing(const struct usage_columns usages[2], bool by_used, double weight,
                    double *totals, size_t lanes)
{
    size_t vectors = (lanes + VECTOR_LANES - 1) / VECTOR_LANES;
    f64_vector sums[MAX_VECTORS];
    for (size_t v = 0; v < vectors; v++)
        sums[v] = ten_to_the(free_fraction(usages[0], v));
    for (size_t v = 0; v < vectors; v++) {
        f64_vector sum = sums[v] + ten_to_the(free_fraction(usages[1], v));
        f64_vector score = by_used ? 20 - sum : sum - 2;
        add_to(totals + v * VECTOR_LANES,
               vector_min(vector_max(score, splat(0)), splat(18)) * (weight / 18));
    }
}

static unsigned best(const double *scores, uint64_t members, double to_beat)
{
    f64_vector tops[MAX_VECTORS];
    u64_vector bits = first_lane_bits();
#pragma GCC unroll 32
    for (size_t v = 0; v < MAX_VECTORS; v++, bits <<= VECTOR_LANES)
        tops[v] = blend((i64_vector)((bits & members) == 0), splat(-INFINITY),
                        load_f64(scores + v * VECTOR_LANES));
#pragma GCC unroll 5
    for (size_t half = MAX_VECTORS / 2; half; half /= 2)
#pragma GCC unroll 16
        for (size_t v = 0; v < half; v++)
            tops[v] = vector_max(tops[v], tops[v + half]);
    double top = max_lane(tops[0]);
    if (top <= to_beat)
        return NO_LANE;

    u64_vector at_top = {0};
    bits = first_lane_bits();
#pragma GCC unroll 32
    for (size_t v = 0; v < MAX_VECTORS; v++, bits <<= VECTOR_LANES)
        at_top |= bits & (u64_vector)(load_f64(scores + v * VECTOR_LANES) == top);
    return (unsigned)__builtin_ctzll(or_lanes(at_top) & members);
}

static uint64_t at_least(const double *scores, double least)
{
    uint64_t found = 0;
#pragma GCC unroll 32
    for (unsigned i = 0; i < 64; i += VECTOR_LANES)
        found |= sign_bits((i64_vector)(load_f64(scores + i) >= least)) << i;
    return found;
}

static uint64_t equal(const uint32_t *values, uint32_t wanted)
{
    uint64_t found = 0;
#pragma GCC unroll 16
    for (unsigned i = 0; i < 64; i += 2 * VECTOR_LANES)
        found |= equal_lanes(values + i, wanted) << i;
    return found;
}

static uint32_t highest_mean(double *sums, double *terms, double *second, uint32_t *ids,
                             size_t count)
{
    for (; count % VECTOR_LANES; count++) {
        sums[count] = second[count] = -INFINITY;
        terms[count] = 1;
        ids[count] = 0;
    }
    f64_vector nothing = splat(-INFINITY), top = nothing, top_second = nothing, top_id = nothing;
    for (size_t i = 0; i < count; i += VECTOR_LANES) {
        f64_vector mean = load_f64(sums + i) / load_f64(terms + i);
        memcpy(sums + i, &mean, sizeof mean);
        top = vector_max(top, mean);
    }
    top = splat(max_lane(top));
    for (size_t i = 0; i < count; i += VECTOR_LANES) {
        f64_vector tied =
            blend((i64_vector)(load_f64(sums + i) == top), load_f64(second + i), nothing);
        memcpy(sums + i, &tied, sizeof tied);
        top_second = vector_max(top_second, tied);
    }
    top_second = splat(max_lane(top_second));
    for (size_t i = 0; i < count; i += VECTOR_LANES) {
        i32_vector own;
        memcpy(&own, ids + i, sizeof own);
        top_id = vector_max(top_id, blend((i64_vector)(load_f64(sums + i) == top_second),
                                          -__builtin_convertvector(own, f64_vector), nothing));
    }
    return (uint32_t)-max_lane(top_id);
}

extern const struct index_kernels INDEX_KERNELS;
extern const struct kernels KERNELS;
const struct kernels KERNELS = {KERNELS_NAME, fit,      allocation, balance,      packing,
                                best,         at_least, equal,      highest_mean, &INDEX_KERNELS};
