/* Compares the plans of `drain --waves` and `drain --consolidate` with a plain `drain` of their
 * nodes, on tight clusters with pending pods. */
#include "random_dump.h"
#include "support.h"
#include "whatif/questions/drain_plain.h"
#include "whatif/questions/drain_plan.h"

/* Returns how many nodes the plan's first batch has. The cluster has 120 to 300 nodes. */
static size_t check_first_batch(uint64_t seed, bool as_waves)
{
    struct random_dump dump;
    random_dump_open(&dump, seed, 120 + 30 * (uint32_t)(seed % 7), 70 + 5 * (uint32_t)(seed % 5));
    struct node_list all = {0};
    assert_int_equal(nodes_select(dump.sim, NULL, 0, NULL, &all, NULL), STOW_OK);
    struct drain_plan plan = drain_plan_search(dump.sim, &all, as_waves, NULL);
    size_t count = plan.batches.count ? plan.batches.at->nodes.count : 0;
    if (count && !plain_drain_passes(dump.sim, &plan.batches.at->nodes, 0))
        fail_msg("seed %d", (int)seed);
    drain_plan_free(&plan);
    vec_free(&all);
    random_dump_close(&dump);
    return count;
}

TEST(a_plain_drain_agrees_with_a_consolidation)
{
    static const uint64_t seeds[] = {5, 11, 27, 33, 34};
    EACH_OF (const uint64_t, seed, seeds, COUNT_OF(seeds))
        assert_true(check_first_batch(*seed, false) > 1);
}

TEST(a_plain_drain_agrees_with_a_first_wave)
{
    static const uint64_t seeds[] = {1};
    EACH_OF (const uint64_t, seed, seeds, COUNT_OF(seeds))
        assert_true(check_first_batch(*seed, true) > 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_drain_agrees_with_a_consolidation),
        cmocka_unit_test(a_plain_drain_agrees_with_a_first_wave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
