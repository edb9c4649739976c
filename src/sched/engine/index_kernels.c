/* Implements the kernels of the node index as plain loops over all lanes, which the compiler
 * vectorizes. For each instruction set, the build defines INDEX_KERNELS, the symbol. */
#include "sched/engine/index_kernels.h"

#include <math.h>

#define EACH_LANE(i) _Pragma("GCC unroll 4") for (size_t i = 0; (i) < INDEX_FANOUT; (i)++)
#define FOUR_BITS(i) 1U << (i), 2U << (i), 4U << (i), 8U << (i)

/* Before AVX2, no instruction shifts each lane by its own amount. */
static const uint32_t lane_bits[INDEX_FANOUT] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),
                                                 FOUR_BITS(12), FOUR_BITS(16), FOUR_BITS(20),
                                                 FOUR_BITS(24), FOUR_BITS(28)};

/* The range of each axis in each lane, capped at 1 and then widened. */
struct usage_ranges {
    index_row low[MAX_AXES], high[MAX_AXES];
};

static inline float lesser(float a, float b)
{
    return a < b ? a : b;
}

static inline float greater(float a, float b)
{
    return a > b ? a : b;
}

static inline float with_request(const struct bound_axis *axis, const index_row *rows, size_t lane)
{
    return rows[axis->fraction_row][lane] + axis->request * rows[axis->inverse_row][lane];
}

static inline void add_mean(const struct bound_formula *formula, const struct usage_ranges *ranges,
                            int32_t *restrict totals)
{
    bool by_used = formula->kind == MEAN_PERCENT_USED;
    float sums[INDEX_FANOUT], weights = 0, base = by_used ? 0 : 100, slope = by_used ? 100 : -100;
    EACH_LANE (i)
        sums[i] = 0.5F; /* this absorbs the rounding error of the reciprocal */
    for (size_t r = 0; r < formula->count; r++) {
        const float *fractions = (by_used ? ranges->high : ranges->low)[formula->axes[r]];
        weights += formula->weights[r];
        EACH_LANE (i)
            sums[i] += (float)(int32_t)(base + slope * fractions[i]) * formula->weights[r];
    }
    float reciprocal = 1 / weights;
    EACH_LANE (i)
        totals[i] += (int32_t)(sums[i] * reciprocal) * formula->weight;
}

/* Returns the least possible difference between two axes in a lane. */
static inline float least_gap(const struct usage_ranges *ranges, size_t a, size_t b, size_t lane)
{
    return greater(greater(ranges->low[a][lane] - ranges->high[b][lane],
                           ranges->low[b][lane] - ranges->high[a][lane]),
                   0);
}

/* The standard deviation of n values is the root of the sum of the squares of their pairwise
 * differences, divided by n. */
static inline void add_balance(const struct bound_formula *formula,
                               const struct usage_ranges *ranges, int32_t *restrict totals)
{
    if (formula->count == 2) {
        size_t a = formula->axes[0], b = formula->axes[1];
        EACH_LANE (i)
            totals[i] += (int32_t)(100 - 50 * least_gap(ranges, a, b, i)) * formula->weight;
        return;
    }
    float squares[INDEX_FANOUT] = {0}, slope = 100 / (float)formula->count;
    for (size_t r = 1; r < formula->count; r++) {
        for (size_t other = 0; other < r; other++) {
            size_t a = formula->axes[r], b = formula->axes[other];
            EACH_LANE (i)
                squares[i] += least_gap(ranges, a, b, i) * least_gap(ranges, a, b, i);
        }
    }
    EACH_LANE (i)
        totals[i] += (int32_t)(100 - slope * sqrtf(squares[i])) * formula->weight;
}

static inline int32_t rounded_up(float value)
{
    int32_t whole = (int32_t)value;
    return whole + ((float)whole < value);
}

/* The ranges of an axis's fraction without the task, and of what the task adds to it. Their margins
 * are relative, so that the bound of empty nodes is exact. */
struct growth_ranges {
    index_row low, high, least_added, most_added;
};

static inline void find_growth(const struct bound_axis *axis, const index_row *lows,
                               const index_row *highs, struct growth_ranges *restrict out)
{
    float spare = axis->must_fit ? INFINITY : 1 - FRACTION_MARGIN;
    EACH_LANE (i) {
        out->low[i] = lesser(lows[axis->fraction_row][i], 1) * (1 - FRACTION_MARGIN);
        out->high[i] = lesser(highs[axis->fraction_row][i], 1) * (1 + FRACTION_MARGIN);
        out->least_added[i] =
            lesser(lesser(axis->request * lows[axis->inverse_row][i], 1), spare - out->high[i]);
        out->most_added[i] = lesser(axis->request * highs[axis->inverse_row][i], 1);
    }
}

/* Returns the most by which |gap| can shrink when a shift between the two limits is added. */
static inline float most_shrinkage(float gap, float least_shift, float most_shift)
{
    return fabsf(gap) - greater(greater(gap + least_shift, -gap - most_shift), 0);
}

/* Takes the lower of two bounds. One subtracts the worst balance before from the best one after,
 * and is exact for equal nodes. The other follows the gap between the fractions, whose shrinkage is
 * monotonic in the gap, and so is greatest at one end of its range. */
static inline void add_balance_change(const struct bound_plan *plan,
                                      const struct bound_formula *formula, const index_row *lows,
                                      const index_row *highs, const struct usage_ranges *ranges,
                                      int32_t *restrict totals)
{
    size_t first = formula->axes[0], second = formula->axes[1];
    struct growth_ranges a, b;
    find_growth(&plan->axes[first], lows, highs, &a);
    find_growth(&plan->axes[second], lows, highs, &b);
    EACH_LANE (i) {
        float low = a.low[i] - b.high[i], high = a.high[i] - b.low[i];
        float least = a.least_added[i] - b.most_added[i], most = a.most_added[i] - b.least_added[i];
        float shrinkage =
            greater(most_shrinkage(low, least, most), most_shrinkage(high, least, most));
        int32_t by_gap = rounded_up(50 * (shrinkage + 4 * FRACTION_MARGIN));
        int32_t by_ends = rounded_up(50 * greater(high, -low)) -
                          rounded_up(50 * least_gap(ranges, first, second, i));
        totals[i] += ((150 + (by_gap < by_ends ? by_gap : by_ends)) >> 1) * formula->weight;
    }
}

/* A linear function is highest at a corner of the ranges. */
static inline void limit_by_plane(const struct bound_plan *plan, const float slopes[2],
                                  const struct usage_ranges *ranges, int32_t *restrict totals)
{
    const float *a = (slopes[0] > 0 ? ranges->high : ranges->low)[plan->plane_axes[0]],
                *b = (slopes[1] > 0 ? ranges->high : ranges->low)[plan->plane_axes[1]];
    float base = plan->plane_base, slope_a = slopes[0], slope_b = slopes[1];
    EACH_LANE (i) {
        int32_t limit = (int32_t)(base + slope_a * a[i] + slope_b * b[i]);
        totals[i] = limit < totals[i] ? limit : totals[i];
    }
}

static void bound(const struct bound_plan *plan, const index_row *lows, const index_row *highs,
                  uint32_t lanes, int32_t *restrict bounds)
{
    struct usage_ranges ranges;
    int32_t closed[INDEX_FANOUT];
    EACH_LANE (i) {
        closed[i] = -!(lanes & lane_bits[i]);
        bounds[i] = 0;
    }
    for (size_t a = 0; a < plan->axis_count; a++) {
        struct bound_axis axis = plan->axes[a];
        float most = axis.must_fit ? 1 + FRACTION_MARGIN : INFINITY;
        EACH_LANE (i) {
            float least = with_request(&axis, lows, i);
            closed[i] |= -(least > most);
            ranges.low[a][i] = lesser(least, 1) - FRACTION_MARGIN;
            ranges.high[a][i] = lesser(with_request(&axis, highs, i), 1) + FRACTION_MARGIN;
        }
    }
    EACH_OF (const struct free_check, check, plan->frees, plan->free_count)
        EACH_LANE (i)
            closed[i] |= -(highs[check->row][i] < check->request);
    EACH_OF (const struct bound_formula, formula, plan->formulas, plan->formula_count) {
        if (formula->kind == PERCENT_BALANCED)
            add_balance(formula, &ranges, bounds);
        else if (formula->kind == BALANCE_CHANGE)
            add_balance_change(plan, formula, lows, highs, &ranges, bounds);
        else
            add_mean(formula, &ranges, bounds);
    }
    for (size_t plane = 0; plan->has_planes && plane < 2; plane++)
        limit_by_plane(plan, plan->slopes[plane], &ranges, bounds);
    int32_t constant = plan->constant;
    EACH_LANE (i)
        bounds[i] = (bounds[i] + constant) | closed[i];
}

static rank best(const int32_t *bounds, const node_id *first)
{
    int32_t top = NO_BOUND, lowest = INT32_MAX;
    EACH_LANE (i)
        top = bounds[i] > top ? bounds[i] : top;
    for (int32_t i = 0; i < INDEX_FANOUT; i++) {
        int32_t own = (int32_t)(first[i] << 5) | i | (-(bounds[i] != top) & INT32_MAX);
        lowest = own < lowest ? own : lowest;
    }
    return top == NO_BOUND ? 0 : rank_of(top, (node_id)lowest >> 5) | ((rank)lowest % INDEX_FANOUT);
}

/* Floats that are not negative have the same order as their bits, and the compiler vectorizes the
 * minimum of integers only. */
typedef int32_t __attribute__((may_alias)) float_bits;

static node_id summarize(const node_id *first, const index_row *lows, const index_row *highs,
                         size_t count, uint32_t lanes, size_t to, index_row *least, index_row *most)
{
    int32_t unused[INDEX_FANOUT], lowest_id = INT32_MAX;
    EACH_LANE (i) {
        unused[i] = -!(lanes & lane_bits[i]) & INT32_MAX;
        int32_t id = (int32_t)first[i] | unused[i];
        lowest_id = id < lowest_id ? id : lowest_id;
    }
    for (size_t row = 0; row < count; row++) {
        const float_bits *low_bits = (const float_bits *)lows[row],
                         *high_bits = (const float_bits *)highs[row];
        int32_t low = INT32_MAX, high = 0;
        EACH_LANE (i) {
            int32_t own_low = low_bits[i] | unused[i], own_high = high_bits[i] & ~unused[i];
            low = own_low < low ? own_low : low;
            high = own_high > high ? own_high : high;
        }
        memcpy(&least[row][to], &low, sizeof low);
        memcpy(&most[row][to], &high, sizeof high);
    }
    return (node_id)lowest_id;
}

static uint32_t fit(const struct bound_plan *plan, const index_row *lows, const index_row *highs,
                    uint32_t *may_fit)
{
    uint32_t doubtful = 0, closed = 0;
    EACH_OF (const struct bound_axis, axis, plan->axes, plan->axis_count) {
        if (!axis->must_fit)
            continue;
        /* Amounts are integers, so a request that does not fit is over by at least one unit. */
        EACH_LANE (i) {
            doubtful |=
                lane_bits[i] & -(uint32_t)(with_request(axis, highs, i) >=
                                           1 - FRACTION_MARGIN + lows[axis->inverse_row][i]);
            closed |= lane_bits[i] & -(uint32_t)(with_request(axis, lows, i) > 1 + FRACTION_MARGIN);
        }
    }
    EACH_OF (const struct free_check, check, plan->frees, plan->free_count) {
        /* From 2^24, different amounts can round to one float. */
        float enough =
            check->request < 0x1p24F ? check->request : check->request * (1 + FRACTION_MARGIN);
        EACH_LANE (i) {
            doubtful |= lane_bits[i] & -(uint32_t)(lows[check->row][i] < enough);
            closed |= lane_bits[i] & -(uint32_t)(highs[check->row][i] < check->request);
        }
    }
    *may_fit = ~closed;
    return ~doubtful;
}

/* Counting the lower keys has no branch to mispredict. */
static void sort(const uint64_t *restrict keys, uint64_t *restrict sorted)
{
    EACH_LANE (i) {
        uint64_t lower = 0;
        EACH_LANE (other)
            lower += (keys[other] - keys[i]) >> 63;
        sorted[lower] = keys[i];
    }
}

extern const struct index_kernels INDEX_KERNELS;
const struct index_kernels INDEX_KERNELS = {bound, best, summarize, fit, sort};
