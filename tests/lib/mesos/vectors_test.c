/* Checks the allocator against known results of Mesos and of the DRF papers, through the public
 * header. */
#include "fixture.h"

#include <stdio.h>
#include <string.h>

/* Creates an allocator with two agents. The pool is never offered, and only sets the totals. The
 * probe has nothing that counts in a share, and its offers reveal the order. */
static stow_allocator *open_pool(const char *resources)
{
    stow_allocator *a = OPEN_ALLOCATOR(.minimum = "");
    add_agent("pool", resources);
    add_agent("probe", "ports:[1-1]");
    OK(stow_agent_set_active(a, "pool", false, NULL));
    return a;
}

static void hold(const char *role, const char *resources)
{
    add_framework(role, role);
    claim(role, role, "pool", resources);
}

/* Returns the frameworks in the order in which they are offered the probe, as each declines it. */
static const char *order(void)
{
    static char text[100];
    char names[8][16], *end = text;
    size_t count = 0;
    for (; *cycle(); decline_all(100000)) {
        memcpy(names[count++], fixture.offers[0].framework, sizeof *names);
        end += sprintf(end, "%s%s", end > text ? " " : "", fixture.offers[0].framework);
    }
    while (count)
        OK(stow_framework_revive(fixture.allocator, names[--count], NULL, NULL));
    return text;
}

struct worker {
    const char *role, *task;
    int running;
};

/* Adds a framework for each worker. A framework is offered only what its task fits in, and runs one
 * task from each offer. */
static void add_workers(struct worker *workers)
{
    for (; workers->role; workers++)
        OK(stow_framework_add(fixture.allocator,
                              FRAMEWORK(workers->role, STOW_FRAMEWORK_GPUS,
                                        {workers->role, .minimum = workers->task}),
                              NULL));
}

static void run_workers(struct worker *workers)
{
    while (*cycle()) {
        struct worker *worker = workers;
        while (strcmp(worker->role, fixture.offers[0].framework) != 0)
            worker++;
        answer(0, worker->task, 0);
        worker->running++;
    }
}

TEST(the_drf_paper)
{
    OPEN_ALLOCATOR(0);
    add_agent("pool", "cpus:9;mem:18");
    struct worker workers[] = {{"a", "cpus:1;mem:4"}, {"b", "cpus:3;mem:1"}, {0}};
    add_workers(workers);
    run_workers(workers);
    assert_int_equal(workers[0].running, 3);
    assert_int_equal(workers[1].running, 2);
}

TEST(the_lower_share_goes_first)
{
    stow_allocator *a = open_pool("cpus:100;mem:100");
    hold("a", "cpus:5;mem:5");
    hold("b", "cpus:6;mem:6");
    hold("c", "cpus:1;mem:1");
    hold("d", "cpus:3;mem:1");
    assert_string_equal(order(), "c d a b");
    OK(stow_framework_remove(a, "a", NULL));
    OK(stow_allocator_release(a, (stow_offer_holder){"b", "b", "pool"}, "cpus:4;mem:4", NULL));
    assert_string_equal(order(), "c b d");
}

TEST(shares_follow_totals_and_weights)
{
    stow_allocator *a = open_pool("cpus:10;mem:100");
    hold("a", "cpus:2;mem:1");
    hold("b", "cpus:1;mem:2");
    assert_string_equal(order(), "b a");
    OK(stow_agent_update(a, AGENT("pool", "cpus:100;mem:10"), NULL));
    assert_string_equal(order(), "a b");

    a = open_pool("cpus:100;mem:100");
    hold("a", "cpus:5;mem:5");
    hold("b", "cpus:6;mem:6");
    OK(stow_allocator_set_weight(a, "b", 2, NULL));
    assert_string_equal(order(), "b a");
}

TEST(ties_go_to_fewer_allocations_and_then_by_name)
{
    open_pool("cpus:100;mem:100");
    hold("e", "cpus:3;mem:3");
    hold("d", "cpus:1;mem:1");
    claim("d", "d", "pool", "cpus:2;mem:2");
    hold("c", "cpus:1;mem:1");
    claim("c", "c", "pool", "cpus:1;mem:1");
    claim("c", "c", "pool", "cpus:1;mem:1");
    hold("b", "cpus:3;mem:3");
    hold("a", "cpus:3;mem:3");
    assert_string_equal(order(), "a b e d c");
}

TEST(a_role_holds_the_sum_of_its_children)
{
    open_pool("cpus:100;mem:100");
    hold("a", "cpus:6;mem:6");
    hold("b/c", "cpus:4;mem:4");
    hold("b/d", "cpus:3;mem:3");
    assert_string_equal(order(), "a b/d b/c");
    claim("a", "a", "pool", "cpus:2;mem:2");
    assert_string_equal(order(), "b/d b/c a");
}

TEST(an_inner_role_competes_with_its_children)
{
    open_pool("cpus:100;mem:100");
    hold("a/b", "cpus:6;mem:6");
    hold("c", "cpus:8;mem:8");
    hold("d", "cpus:3;mem:3");
    hold("d/e", "cpus:2;mem:2");
    assert_string_equal(order(), "d/e d a/b c");
}

TEST(roles_come_before_frameworks)
{
    OPEN_ALLOCATOR(0);
    add_framework("f1", "role1");
    add_agent("n1", "cpus:2;mem:1024");
    assert_string_equal(flush(), "f1@n1=cpus:2;mem:1024");
    add_framework("f2", "role2");
    add_agent("n2", "cpus:1;mem:512");
    assert_string_equal(flush(), "f2@n2=cpus:1;mem:512");
    add_agent("n3", "cpus:3;mem:2048");
    assert_string_equal(flush(), "f2@n3=cpus:3;mem:2048");
    add_framework("f3", "role1");
    add_agent("n4", "cpus:4;mem:4096");
    assert_string_equal(flush(), "f3@n4=cpus:4;mem:4096");
    add_framework("f4", "role1");
    add_agent("n5", "cpus:1;mem:512");
    assert_string_equal(flush(), "f2@n5=cpus:1;mem:512");
}

/* Returns the first letter of each offer's framework. */
static const char *takers(void)
{
    static char text[17];
    cycle();
    memset(text, 0, sizeof text);
    for (size_t i = 0; i < fixture.count; i++)
        text[i] = *fixture.offers[i].framework;
    decline_all(0);
    return text;
}

TEST(agents_are_dealt_by_weight)
{
    stow_allocator *a = OPEN_ALLOCATOR(0);
    for (char id[] = "n1"; id[1] <= '6'; id[1]++)
        add_agent(id, "cpus:2;mem:1024");
    add_framework("a", "a");
    add_framework("b", "b");
    assert_string_equal(takers(), "aaabbb");
    assert_int_equal(fixture.calls, 2);
    OK(stow_allocator_set_weight(a, "b", 2, NULL));
    assert_string_equal(takers(), "aabbbb");
    add_framework("c", "c");
    OK(stow_allocator_set_weight(a, "c", 3, NULL));
    assert_string_equal(takers(), "abbccc");

    OPEN_ALLOCATOR(0);
    add_agent("n", "cpus:2;mem:1024");
    add_framework("a", "*");
    add_framework("b", "*");
    for (int i = 0; i < 10; i++)
        assert_string_equal(takers(), i % 2 ? "b" : "a");
}

TEST(a_guarantee_comes_first_and_is_kept_free)
{
    stow_allocator *a = OPEN_ALLOCATOR(0);
    OK(stow_allocator_set_quota(a, "q", "cpus:2;mem:1024", "cpus:2;mem:1024", NULL));
    add_framework("other", "other");
    add_framework("q", "q");
    add_agent("n1", "cpus:1;mem:512");
    add_agent("n2", "cpus:1;mem:512");
    assert_string_equal(cycle(), "q@n1=cpus:1;mem:512 q@n2=cpus:1;mem:512");
    answer(0, NULL, 2000);
    assert_string_equal(cycle(), "");
    assert_string_equal(cycle(), "q@n1=cpus:1;mem:512");

    a = OPEN_ALLOCATOR(0);
    OK(stow_allocator_set_quota(a, "q", "cpus:0.5;mem:200", "cpus:0.5;mem:200", NULL));
    add_framework("other", "other");
    add_framework("q", "q");
    add_agent("n", "cpus:1;mem:512");
    assert_string_equal(cycle(), "other@n=cpus:0.5;mem:312 q@n=cpus:0.5;mem:200");
}

TEST(limits_and_headroom_cut_an_offer)
{
    stow_allocator *a = OPEN_ALLOCATOR(0);
    OK(stow_allocator_set_quota(a, "q", NULL, "cpus:1;mem:512;disk:512", NULL));
    add_framework("q", "q");
    add_agent("n", "cpus:2;mem:1024;disk:1024");
    assert_string_equal(cycle(), "q@n=cpus:1;mem:512;disk:512");

    a = OPEN_ALLOCATOR(0);
    OK(stow_allocator_set_quota(a, "absent", "cpus:2;mem:1024", NULL, NULL));
    add_framework("other", "other");
    add_agent("n", "cpus:3;mem:2048");
    assert_string_equal(cycle(), "other@n=cpus:1;mem:1024");
}

TEST(a_reservation_counts_against_quota)
{
    stow_allocator *a = OPEN_ALLOCATOR(0);
    OK(stow_allocator_set_quota(a, "q", "cpus:2;mem:256", "cpus:2;mem:256", NULL));
    add_framework("q", "q");
    add_framework("other", "other");
    add_agent("n", "cpus:8;mem(q):256");
    claim("q", "q", "n", "cpus:2;mem(q):256");
    assert_string_equal(cycle(), "other@n=cpus:6");
}

TEST(the_minimum_filters_and_sums)
{
    OPEN_ALLOCATOR(0);
    add_framework("f", "*");
    add_agent("n1", "cpus:0.005;mem:16");
    add_agent("n2", "cpus:0.01;mem:16");
    add_agent("n3", "cpus:0.005;mem:32");
    add_agent("n4", "cpus:0.1;cpus:0.2");
    assert_string_equal(cycle(), "f@n2=cpus:0.01;mem:16 f@n3=cpus:0.005;mem:32 f@n4=cpus:0.3");

    stow_allocator *a = OPEN_ALLOCATOR(0);
    add_framework("f", "*");
    add_agent("n", "cpus:2;mem:1024");
    cycle();
    decline_all(100000);
    OK(stow_agent_update(a, AGENT("n", "cpus:1;mem:512"), NULL));
    assert_string_equal(cycle(), "");
    OK(stow_agent_update(a, AGENT("n", "cpus:3;mem:1024"), NULL));
    assert_string_equal(cycle(), "f@n=cpus:3;mem:1024");
    decline_all(100000);
    assert_string_equal(cycle(), "");
    OK(stow_framework_revive(a, "f", NULL, NULL));
    assert_string_equal(flush(), "f@n=cpus:3;mem:1024");
}

/* Returns how many GPUs the role n2/b has after each of its five tasks has ended. */
static int left_after_churn(stow_sorter sorter)
{
    stow_allocator *a = OPEN_ALLOCATOR(sorter);
    struct worker workers[] = {
        {"n1", "gpus:1", 5}, {"n2/a", "cpus:1", 10}, {"n2/b", "gpus:1", 5}, {0}};
    add_agent("pool", "cpus:10;gpus:10");
    add_workers(workers);
    claim("n1", "n1", "pool", "gpus:5");
    claim("n2/a", "n2/a", "pool", "cpus:10");
    claim("n2/b", "n2/b", "pool", "gpus:5");
    for (int i = 0; i < 5; i++) {
        OK(stow_allocator_release(a, (stow_offer_holder){"n2/b", "n2/b", "pool"}, "gpus:1", NULL));
        workers[2].running--;
        run_workers(workers);
    }
    assert_int_equal(workers[0].running + workers[2].running, 10);
    return workers[2].running;
}

TEST(summing_starves_and_hierarchical_drf_does_not)
{
    assert_int_equal(left_after_churn(STOW_SORT_DRF), 0);
    assert_int_equal(left_after_churn(STOW_SORT_HIERARCHICAL_DRF), 5);

    OPEN_ALLOCATOR(STOW_SORT_HIERARCHICAL_DRF);
    struct worker workers[] = {{"n1", "gpus:1"}, {"n2/a", "cpus:1"}, {"n2/b", "gpus:1"}, {0}};
    add_agent("pool", "cpus:10;gpus:10");
    add_workers(workers);
    run_workers(workers);
    for (int i = 0; i < 3; i++)
        assert_int_equal(workers[i].running, i == 1 ? 10 : 5);
}

TEST(a_blocked_child_is_not_rescaled)
{
    const stow_sorter sorters[] = {STOW_SORT_DRF, STOW_SORT_HIERARCHICAL_DRF};
    for (int s = 0; s < 2; s++) {
        OPEN_ALLOCATOR(sorters[s]);
        struct worker workers[] = {{"n1", "cpus:1"},   {"n2", "cpus:1"}, {"n3/a", "cpus:1"},
                                   {"n3/b", "gpus:1"}, {"n4", "gpus:1"}, {0}};
        add_agent("pool", "cpus:30;gpus:30");
        add_workers(workers);
        run_workers(workers);
        for (int i = 0; i < 5; i++)
            assert_int_equal(workers[i].running, i < 3 ? 10 : 15);
    }
}

TEST(the_random_sorter_draws_by_weight)
{
    stow_allocator *a = OPEN_ALLOCATOR(STOW_SORT_RANDOM, .seed = 7);
    const char *const roles[] = {"a", "a/b", "c/d", "c/e"}, *const ids[] = {"0", "1", "2", "3"};
    const unsigned ninths[] = {1, 2, 2, 4};
    unsigned firsts[4] = {0};
    add_agent("n", "cpus:1");
    for (int i = 0; i < 4; i++)
        add_framework(ids[i], roles[i]);
    OK(stow_allocator_set_weight(a, "a/b", 2, NULL));
    OK(stow_allocator_set_weight(a, "c", 2, NULL));
    OK(stow_allocator_set_weight(a, "c/e", 2, NULL));
    for (int i = 0; i < 45000; i++)
        firsts[*takers() - '0']++;
    for (int i = 0; i < 4; i++)
        assert_in_range(firsts[i], ninths[i] * 5000 - 350, ninths[i] * 5000 + 350);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_drf_paper),
        cmocka_unit_test(the_lower_share_goes_first),
        cmocka_unit_test(shares_follow_totals_and_weights),
        cmocka_unit_test(ties_go_to_fewer_allocations_and_then_by_name),
        cmocka_unit_test(a_role_holds_the_sum_of_its_children),
        cmocka_unit_test(an_inner_role_competes_with_its_children),
        cmocka_unit_test(roles_come_before_frameworks),
        cmocka_unit_test(agents_are_dealt_by_weight),
        cmocka_unit_test(a_guarantee_comes_first_and_is_kept_free),
        cmocka_unit_test(limits_and_headroom_cut_an_offer),
        cmocka_unit_test(a_reservation_counts_against_quota),
        cmocka_unit_test(the_minimum_filters_and_sums),
        cmocka_unit_test(summing_starves_and_hierarchical_drf_does_not),
        cmocka_unit_test(a_blocked_child_is_not_rescaled),
        cmocka_unit_test(the_random_sorter_draws_by_weight),
    };
    return cmocka_run_group_tests(tests, NULL, fixture_close);
}
