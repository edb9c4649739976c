/* Checks the solver's packings rule by rule, and compares them with an exhaustive search. */
#include "base/core/bits.h"
#include "failing_alloc.h"
#include "sched/binpack/binpack.h"
#include "support.h"

#include <math.h>
#include <string.h>

enum {
    DIMENSIONS = 3,
    MAX_CLASSES = 60,
    MAX_TYPES = 6,
    FEW_ITEMS = 7,
    WORK = 200000,
    AMPLE_WORK = 20000000,
};

struct instance {
    struct binpack_problem problem;
    struct item_class classes[MAX_CLASSES];
    struct bin_type types[MAX_TYPES];
    int64_t sizes[MAX_CLASSES][DIMENSIONS], rooms[MAX_TYPES][DIMENSIONS];
    uint64_t conflicts[MAX_CLASSES], allows[MAX_TYPES];
};

static void make_instance(struct instance *x, uint64_t seed, uint32_t items)
{
    *x = (struct instance){
        {DIMENSIONS, x->classes, 0, x->types, 1 + draw(&seed, MAX_TYPES), .work = WORK}};
    int64_t unit = chance(&seed, 20) ? INT64_MAX / 32 : 1;
    for (size_t c = 0; items; c = ++x->problem.class_count) {
        uint32_t count = 1 + draw(&seed, 1 + items / 3);
        items -= count;
        x->classes[c] = (struct item_class){
            x->sizes[c], count, chance(&seed, 20) ? 1 + draw(&seed, 2) : 0, &x->conflicts[c]};
        for (size_t d = 0; d < DIMENSIONS; d++)
            x->sizes[c][d] = unit * draw(&seed, 10);
        if (c && chance(&seed, 20)) {
            size_t other = draw(&seed, c);
            x->conflicts[c] |= BIT(other);
            x->conflicts[other] |= BIT(c);
        }
    }
    for (size_t t = 0; t < x->problem.type_count; t++) {
        bool exists = chance(&seed, 40);
        x->allows[t] = ~(uint64_t)draw(&seed, 16);
        x->types[t] = (struct bin_type){
            x->rooms[t], exists && chance(&seed, 50) ? 0 : 0.1 * (1 + draw(&seed, 9)),
            exists ? draw(&seed, 3) : ANY_NUMBER_OF_BINS, chance(&seed, 30) ? &x->allows[t] : NULL};
        for (size_t d = 0; d < DIMENSIONS; d++)
            x->rooms[t][d] = unit * (6 + draw(&seed, 20));
    }
}

/* `counts` is indexed by class. */
static bool obeys_rules(const struct binpack_problem *p, uint32_t type, const uint32_t *counts)
{
    long double used[DIMENSIONS] = {0};
    bool obeys = true;
    for (size_t c = 0; c < p->class_count; c++) {
        const struct item_class *class = &p->classes[c];
        if (!counts[c])
            continue;
        obeys &= !p->types[type].allows || bits_has(p->types[type].allows, c);
        obeys &= !class->most_per_bin || counts[c] <= class->most_per_bin;
        for (size_t other = 0; class->conflicts && other < p->class_count; other++)
            obeys &= !counts[other] || !bits_has(class->conflicts, other);
        for (size_t d = 0; d < DIMENSIONS; d++)
            used[d] += (long double)class->size[d] * counts[c];
    }
    for (size_t d = 0; d < DIMENSIONS; d++)
        obeys &= used[d] <= (long double)p->types[type].room[d];
    return obeys;
}

/* Checks a result, and returns how many items it leaves out. */
static uint32_t check(const struct binpack_problem *p, const struct binpack_result *result)
{
    uint32_t placed[MAX_CLASSES] = {0}, bins[MAX_TYPES] = {0}, left_out = 0;
    double price = 0;
    EACH_OF (const struct packed_bin, bin, result->bins.at, result->bins.count) {
        uint32_t counts[MAX_CLASSES] = {0};
        assert_true(bin->items.count && ++bins[bin->type] <= p->types[bin->type].limit);
        EACH_OF (const struct item_count, item, bin->items.at, bin->items.count) {
            assert_true(item->count && !counts[item->class]);
            placed[item->class] += counts[item->class] = item->count;
        }
        assert_true(obeys_rules(p, bin->type, counts));
        price += p->types[bin->type].price;
    }
    for (size_t c = 0; c < p->class_count; c++) {
        assert_int_equal(placed[c] + result->left_out[c], p->classes[c].count);
        left_out += result->left_out[c];
    }
    assert_true(fabs(price - result->price) < 1e-9);
    return left_out;
}

struct exhaustive {
    const struct binpack_problem *p;
    uint32_t left[FEW_ITEMS], counts[FEW_ITEMS][FEW_ITEMS], types[FEW_ITEMS], used[MAX_TYPES];
    double best;
};

static void try_every_bin(struct exhaustive *e, size_t bins, double price)
{
    size_t c = 0;
    while (c < e->p->class_count && !e->left[c])
        c++;
    if (c == e->p->class_count || price >= e->best) {
        e->best = fmin(e->best, price);
        return;
    }
    e->left[c]--;
    for (size_t i = 0; i < bins + e->p->type_count; i++) {
        bool is_new = i >= bins;
        size_t bin = is_new ? bins : i;
        uint32_t type = e->types[bin] = is_new ? (uint32_t)(i - bins) : e->types[bin];
        e->counts[bin][c]++;
        e->used[type] += is_new;
        if (e->used[type] <= e->p->types[type].limit && obeys_rules(e->p, type, e->counts[bin]))
            try_every_bin(e, bins + is_new, price + is_new * e->p->types[type].price);
        e->used[type] -= is_new;
        e->counts[bin][c]--;
    }
    e->left[c]++;
}

/* Returns the least price for all items but those left out, or INFINITY. */
static double optimum(const struct binpack_problem *p, const uint32_t *left_out)
{
    struct exhaustive e = {p, .best = INFINITY};
    for (size_t c = 0; c < p->class_count; c++)
        e.left[c] = p->classes[c].count - (left_out ? left_out[c] : 0);
    try_every_bin(&e, 0, 0);
    return e.best;
}

TEST(the_optimum_lies_between_the_bound_and_the_price)
{
    uint64_t seeds = seed_count(200), optimal = 0;
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        struct instance x;
        struct binpack_result result;
        make_instance(&x, seed, FEW_ITEMS);
        assert_int_equal(binpack_solve(&x.problem, &result), STOW_OK);
        bool misses_items = check(&x.problem, &result) && isfinite(optimum(&x.problem, NULL));
        double best = optimum(&x.problem, result.left_out);
        if (result.lower_bound > best + 1e-9 || result.price < best - 1e-9)
            fail_msg("seed %d: %g is not in %g to %g", (int)seed, best, result.lower_bound,
                     result.price);
        optimal += !misses_items && result.price < best + 1e-9;
        binpack_result_free(&result);
    }
    assert_in_range(optimal, seeds * 95 / 100, seeds);
}

TEST(a_start_is_never_made_worse)
{
    for (uint64_t seed = 1; seed <= seed_count(60); seed++) {
        struct instance x;
        struct binpack_result first, second;
        make_instance(&x, seed, 50);
        x.problem.work = seed % 2 ? WORK : 0;
        assert_int_equal(binpack_solve(&x.problem, &first), STOW_OK);
        x.problem.start = first.bins;
        x.problem.work = WORK;
        assert_int_equal(binpack_solve(&x.problem, &second), STOW_OK);
        for (size_t c = 0; c < x.problem.class_count; c++)
            assert_true(second.left_out[c] <= first.left_out[c]);
        assert_true(check(&x.problem, &second) < check(&x.problem, &first) ||
                    second.price <= first.price + 1e-9);
        binpack_result_free(&first);
        binpack_result_free(&second);
    }
}

/* Each bin is cut into three items, so only a perfect packing uses no more bins. */
TEST(the_search_finds_what_greedy_misses)
{
    static const int64_t room[DIMENSIONS] = {100, 100, 100};
    uint64_t seed = 1;
    struct instance x = {{DIMENSIONS, x.classes, 30, x.types, 1},
                         .types = {{room, 1, ANY_NUMBER_OF_BINS}}};
    for (size_t c = 0; c < x.problem.class_count; c++) {
        x.classes[c] = (struct item_class){x.sizes[c], 1};
        for (size_t d = 0; d < DIMENSIONS; d++)
            x.sizes[c][d] =
                c % 3 < 2 ? 25 + draw(&seed, 15) : 100 - x.sizes[c - 1][d] - x.sizes[c - 2][d];
    }
    for (x.problem.work = 0; x.problem.work <= AMPLE_WORK; x.problem.work += AMPLE_WORK) {
        struct binpack_result result;
        assert_int_equal(binpack_solve(&x.problem, &result), STOW_OK);
        assert_int_equal(check(&x.problem, &result), 0);
        assert_int_equal(result.lower_bound, 10);
        assert_int_equal(result.bins.count > 10, !x.problem.work);
        binpack_result_free(&result);
    }
}

TEST(each_allocation_can_fail)
{
    for (uint64_t seed = 1; seed <= 4; seed++) {
        struct instance x;
        make_instance(&x, seed, 20);
        x.problem.work = WORK / 4;
        bool has_failed = true;
        for (size_t successes = 0; has_failed; successes++) {
            struct binpack_result result;
            long live = allocations_live();
            fail_allocation_after(successes);
            stow_status status = binpack_solve(&x.problem, &result);
            has_failed = allocation_failed();
            assert_int_equal(status, has_failed ? STOW_ENOMEM : STOW_OK);
            binpack_result_free(&result);
            assert_int_equal(allocations_live(), live);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_optimum_lies_between_the_bound_and_the_price),
        cmocka_unit_test(a_start_is_never_made_worse),
        cmocka_unit_test(the_search_finds_what_greedy_misses),
        cmocka_unit_test(each_allocation_can_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
