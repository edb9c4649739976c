/* Every set of SIMD kernels must give the same result as integer arithmetic, even where a division
 * of doubles is closest to rounding the wrong way. */
#include "sched/engine/kernels.h"
#include "support.h"

#include <math.h>

enum {
    LANES = 64
};

struct columns {
    int64_t capacity[LANES], used[LANES];
};

static struct usage_columns random_usage(uint64_t *seed, struct columns *columns)
{
    struct usage_columns usage = {columns->capacity, columns->used, draw(seed, 3),
                                  1 + draw(seed, 100)};
    bool some_lack_it = chance(seed, 30);
    for (size_t i = 0; i < LANES; i++) {
        int64_t wide = (int64_t)draw(seed, 1U << 30) << 15 | draw(seed, 1U << 15);
        columns->capacity[i] = some_lack_it && chance(seed, 10) ? 0 : (wide >> draw(seed, 44)) + 1;
        /* The usage is just below or above a whole percentage, or over the capacity. */
        columns->used[i] = columns->capacity[i] * draw(seed, 102) / 100 + draw(seed, 2);
        if (columns->used[i] >= EXACT_AMOUNT_LIMIT)
            columns->used[i] = EXACT_AMOUNT_LIMIT - 1;
    }
    return usage;
}

static int64_t capped(const struct usage_columns *usage, size_t lane)
{
    int64_t used = usage->used[lane] + usage->request;
    return used < usage->capacity[lane] ? used : usage->capacity[lane];
}

static void check_scores(const struct kernels *kernels, const struct usage_columns *usages,
                         bool by_used)
{
    double allocation[LANES] = {0}, balance[LANES] = {0};
    kernels->allocation(usages, 2, by_used, 3, allocation, LANES);
    kernels->balance(usages, 2, balance, LANES);
    for (size_t i = 0; i < LANES; i++) {
        int64_t sum = 0, weights = 0;
        double shares[2] = {0};
        for (size_t r = 0; r < 2; r++) {
            int64_t capacity = usages[r].capacity[i], used = capped(&usages[r], i);
            if (!capacity)
                continue;
            sum += (by_used ? used : capacity - used) * 100 / capacity * usages[r].weight;
            weights += usages[r].weight;
            shares[r] = (double)used / (double)capacity;
        }
        double gap =
            usages[0].capacity[i] && usages[1].capacity[i] ? fabs((shares[0] - shares[1]) / 2) : 0;
        assert_int_equal((int64_t)allocation[i], weights ? 3 * (sum / weights) : 0);
        assert_int_equal((int64_t)balance[i], 2 * (int64_t)((1 - gap) * 100));
    }
}

TEST(scores_are_exact)
{
    for (size_t path = 0; kernels_available(path); path++) {
        for (uint64_t round = 0, seed = 1; round < 2000; round++) {
            struct columns columns[2];
            struct usage_columns usages[2];
            for (size_t r = 0; r < 2; r++) {
                usages[r] = random_usage(&seed, &columns[r]);
                usages[r].weight = round % 4 < 2 ? 1 : usages[r].weight;
            }
            check_scores(kernels_available(path), usages, round % 2);
        }
    }
}

TEST(fit_is_exact_up_to_the_largest_amounts)
{
    static const int64_t edges[] = {
        0, 1, 2, INT64_C(1) << 53, (INT64_C(1) << 53) + 1, INT64_MAX / 2, INT64_MAX - 1, INT64_MAX};
    struct columns columns;
    for (size_t i = 0; i < LANES; i++) {
        columns.capacity[i] = edges[i / 8];
        columns.used[i] = edges[i % 8];
    }
    for (size_t path = 0; kernels_available(path); path++) {
        for (size_t e = 0; e < 8; e++) {
            uint64_t fits = kernels_available(path)->fit(
                &(struct usage_columns){columns.capacity, columns.used, edges[e], 0}, LANES);
            for (size_t i = 0; i < LANES; i++)
                assert_int_equal(fits >> i & 1, columns.capacity[i] - columns.used[i] >= edges[e]);
        }
    }
}

TEST(best_takes_the_first_of_the_highest_members)
{
    for (size_t path = 0; kernels_available(path); path++) {
        for (uint64_t round = 0, seed = 1; round < 3000; round++) {
            double scores[LANES];
            uint64_t members = 0;
            unsigned expected = LANES;
            for (unsigned i = 0; i < LANES; i++) {
                scores[i] = (double)draw(&seed, 20) - 15;
                if (!chance(&seed, (uint32_t)round % 100) && i != round % LANES)
                    continue;
                members |= UINT64_C(1) << i;
                expected = expected == LANES || scores[i] > scores[expected] ? i : expected;
            }
            assert_int_equal(kernels_available(path)->best(scores, members, -INFINITY), expected);
            assert_int_equal(kernels_available(path)->best(scores, members, scores[expected]),
                             NO_LANE);
        }
    }
}

TEST(packing_is_the_same_for_all_kernels_and_close_to_pow)
{
    for (uint64_t round = 0, seed = 1; round < 2000; round++) {
        struct columns columns[2];
        struct usage_columns usages[] = {random_usage(&seed, &columns[0]),
                                         random_usage(&seed, &columns[1])};
        double first[LANES] = {0};
        kernels_available(0)->packing(usages, round % 2, 1, first, LANES);
        for (size_t path = 1; kernels_available(path); path++) {
            double other[LANES] = {0};
            kernels_available(path)->packing(usages, round % 2, 1, other, LANES);
            assert_memory_equal(first, other, sizeof first);
        }
        for (size_t i = 0; i < LANES; i++) {
            double sum = 0;
            for (size_t r = 0; r < 2; r++)
                sum += pow(10, 1 - (double)(usages[r].used[i] + usages[r].request) /
                                       fmax(1, (double)usages[r].capacity[i]));
            assert_true(fabs(first[i] - fmin(18, fmax(0, round % 2 ? 20 - sum : sum - 2)) / 18) <
                        1e-13);
        }
    }
}

TEST(the_highest_mean_wins_and_then_the_second_and_the_lowest_id)
{
    for (size_t path = 0; kernels_available(path); path++) {
        for (uint64_t round = 0, seed = 1; round < 3000; round++) {
            double sums[LANES], terms[LANES], second[LANES];
            uint32_t ids[LANES];
            size_t count = 1 + draw(&seed, LANES), best = 0;
            for (size_t i = 0; i < count; i++) {
                sums[i] = (double)draw(&seed, 4) - 2;
                terms[i] = 1 + draw(&seed, 2);
                second[i] = draw(&seed, 2);
                ids[i] = draw(&seed, 1U << 24);
                double lead = sums[i] / terms[i] - sums[best] / terms[best];
                if (lead != 0                   ? lead > 0
                    : second[i] != second[best] ? second[i] > second[best]
                                                : ids[i] < ids[best])
                    best = i;
            }
            uint32_t expected = ids[best];
            assert_int_equal(kernels_available(path)->highest_mean(sums, terms, second, ids, count),
                             expected);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scores_are_exact),
        cmocka_unit_test(packing_is_the_same_for_all_kernels_and_close_to_pow),
        cmocka_unit_test(the_highest_mean_wins_and_then_the_second_and_the_lowest_id),
        cmocka_unit_test(fit_is_exact_up_to_the_largest_amounts),
        cmocka_unit_test(best_takes_the_first_of_the_highest_members),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
