/* Written once with the compiler's vector types. The build defines KERNELS (the symbol),
 * KERNELS_NAME and VECTOR_LANES, and turns off contraction into fused multiply-adds. */
#include "engine/kernels.h"

#include <math.h>
#include <string.h>

typedef double reals __attribute__((vector_size(VECTOR_LANES * 8)));
typedef int64_t wholes __attribute__((vector_size(VECTOR_LANES * 8)));
typedef uint64_t words __attribute__((vector_size(VECTOR_LANES * 8)));
typedef int32_t narrow_wholes __attribute__((vector_size(VECTOR_LANES * 4)));

static inline wholes load_wholes(const int64_t *from)
{
    wholes value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline reals load_reals(const double *from)
{
    reals value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline void add_to(double *totals, reals value)
{
    value += load_reals(totals);
    memcpy(totals, &value, sizeof value);
}

static inline reals splat(double value)
{
    return (reals){0} + value;
}

/* For 0 to 2^52: the integer becomes the mantissa of a double. Before AVX-512 there is no
 * instruction for this conversion. */
static inline reals to_reals(wholes value)
{
    return (reals)(value | (wholes)splat(0x1p52)) - 0x1p52;
}

static inline reals truncated(reals value)
{
    return __builtin_convertvector(__builtin_convertvector(value, narrow_wholes), reals);
}

static inline reals pick(wholes condition, reals if_true, reals if_false)
{
    return (reals)((condition & (wholes)if_true) | (~condition & (wholes)if_false));
}

static inline reals lesser(reals a, reals b)
{
    return pick((wholes)(a < b), a, b);
}

static inline reals greater(reals a, reals b)
{
    return pick((wholes)(a > b), a, b);
}

static inline words first_lane_bits(void)
{
    static const uint64_t bits[LANE_GROUP] = {1, 2, 4, 8, 16, 32, 64, 128};
    words value;
    memcpy(&value, bits, sizeof value);
    return value;
}

static inline uint64_t union_of(words value)
{
    uint64_t all = 0;
    for (int i = 0; i < VECTOR_LANES; i++)
        all |= value[i];
    return all;
}

static uint64_t fit(const struct usage *usage, size_t lanes)
{
    words bits = first_lane_bits(), short_lanes = {0};
    for (size_t i = 0; i < lanes; i += VECTOR_LANES, bits <<= VECTOR_LANES) {
        /* Signs, where a comparison would do, because baseline x86-64 has none for 64 bits. */
        words free = (words)(load_wholes(usage->capacity + i) - load_wholes(usage->used + i));
        short_lanes |= bits & -((free | (free - (uint64_t)usage->extra)) >> 63);
    }
    return ~union_of(short_lanes);
}

static void allocation(const struct usage *usages, size_t count, bool by_used, double weight,
                       double *totals, size_t lanes)
{
    for (size_t i = 0; i < lanes; i += VECTOR_LANES) {
        reals sum = {0}, weights = {0};
        for (const struct usage *usage = usages; usage < usages + count; usage++) {
            reals capacity = to_reals(load_wholes(usage->capacity + i));
            reals used = lesser(to_reals(load_wholes(usage->used + i) + usage->extra), capacity);
            reals part = by_used ? used : capacity - used;
            reals share = splat((double)usage->weight);
            sum += truncated(part * 100 / greater(capacity, splat(1))) * share;
            weights += pick((wholes)(capacity > 0), share, splat(0));
        }
        add_to(totals + i, truncated(sum / greater(weights, splat(1))) * weight);
    }
}

static void balance(const struct usage usages[2], double weight, double *totals, size_t lanes)
{
    for (size_t i = 0; i < lanes; i += VECTOR_LANES) {
        reals shares[2];
        wholes has_both = ~(wholes){0};
        for (int r = 0; r < 2; r++) {
            reals capacity = to_reals(load_wholes(usages[r].capacity + i));
            reals used = to_reals(load_wholes(usages[r].used + i) + usages[r].extra);
            shares[r] = lesser(used, capacity) / greater(capacity, splat(1));
            has_both &= (wholes)(capacity > 0);
        }
        reals gap = (reals)((wholes)(shares[0] - shares[1]) & INT64_MAX & has_both);
        add_to(totals + i, truncated((1 - gap / 2) * 100) * weight);
    }
}

static unsigned best(const double *scores, uint64_t members)
{
    enum {
        VECTORS = 64 / VECTOR_LANES
    };
    reals tops[VECTORS];
    words bits = first_lane_bits();
#pragma GCC unroll 32
    for (size_t v = 0; v < VECTORS; v++, bits <<= VECTOR_LANES)
        tops[v] = pick((wholes)((bits & members) == 0), splat(-INFINITY),
                       load_reals(scores + v * VECTOR_LANES));
#pragma GCC unroll 5
    for (size_t half = VECTORS / 2; half; half /= 2)
#pragma GCC unroll 16
        for (size_t v = 0; v < half; v++)
            tops[v] = greater(tops[v], tops[v + half]);
    double top = tops[0][0];
    for (int i = 1; i < VECTOR_LANES; i++)
        top = tops[0][i] > top ? tops[0][i] : top;

    words at_top = {0};
    bits = first_lane_bits();
#pragma GCC unroll 32
    for (size_t v = 0; v < VECTORS; v++, bits <<= VECTOR_LANES)
        at_top |= bits & (words)(load_reals(scores + v * VECTOR_LANES) == top);
    return (unsigned)__builtin_ctzll(union_of(at_top) & members);
}

extern const struct kernels KERNELS;
const struct kernels KERNELS = {KERNELS_NAME, fit, allocation, balance, best};
