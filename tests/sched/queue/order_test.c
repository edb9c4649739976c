/* The known answers of dominant resource fairness (Ghodsi et al., NSDI 2011) and of its
 * hierarchical form (Bhattacharya et al., SoCC 2013), and of dividing by weights. */
#include "base/util/must.h"
#include "fixture.h"
#include "support.h"

static struct job *hungry(struct fixture *g, struct queue_def def, int64_t cpus, int64_t gpus,
                          size_t tasks)
{
    struct job *job = fixture_job(g, (struct job_def){fixture_queue(g, def)});
    while (tasks--)
        fixture_task(g, job_role(job, NULL), cpus, gpus, 0);
    return job;
}

static struct job *hungry_under(struct fixture *g, struct queue *parent, int64_t cpus, int64_t gpus,
                                size_t tasks)
{
    return hungry(g, (struct queue_def){parent}, cpus, gpus, tasks);
}

static void settle(struct fixture *g)
{
    must_succeed(round_begin(&g->tree));
    do
        must_succeed(scheduling_cycle_run(&g->cycle));
    while (g->cycle.attempt.job);
}

static struct queue_tree_policy plain(enum share_basis measure)
{
    return (struct queue_tree_policy){PREEMPT_NOWHERE, measure, .reserve_after = NEVER};
}

TEST(dominant_shares_end_equal)
{
    struct fixture g;
    fixture_open(&g, plain(SHARE_OF_CLUSTER));
    fixture_node(&g, 9, 18);
    struct job *a = hungry_under(&g, NULL, 1, 4, 9), *b = hungry_under(&g, NULL, 3, 1, 9);
    settle(&g);
    assert_int_equal(a->staying, 3);
    assert_int_equal(b->staying, 2);
    fixture_close(&g);
}

/* Returns how many GPUs n2/b has once each of its first tasks has ended. */
static uint32_t after_turnover(enum share_basis measure, size_t cpu_tasks)
{
    struct fixture g;
    fixture_open(&g, plain(measure));
    fixture_node(&g, 10, 10);
    struct queue *n2 = fixture_queue(&g, (struct queue_def){0});
    struct job *n1 = hungry_under(&g, NULL, 0, 1, 5), *a = hungry_under(&g, n2, 1, 0, cpu_tasks);
    struct job *b = hungry_under(&g, n2, 0, 1, 5);
    settle(&g);
    assert_true(n1->staying == 5 && a->staying == 10 && b->staying == 5);
    task_id running[5];
    size_t count = 0;
    EACH_MEMBER (id, b)
        running[count++] = id;
    for (size_t i = 0; i < 10; i++)
        fixture_task(&g, (i % 2 ? n1 : b)->roles.at[0], 0, 1, 0);
    while (count) {
        must_succeed(task_remove(g.cluster, running[--count]));
        settle(&g);
    }
    uint32_t gpus = b->staying;
    assert_int_equal(n1->staying + gpus, 10);
    fixture_close(&g);
    return gpus;
}

TEST(a_sibling_that_has_all_the_cpus_does_not_starve_a_queue_of_gpus)
{
    assert_int_equal(after_turnover(SHARE_OF_CLUSTER, 20), 0);
    assert_int_equal(after_turnover(SHARE_HIERARCHICAL, 20), 5);
    assert_int_equal(after_turnover(SHARE_HIERARCHICAL, 10), 5);
}

TEST(a_blocked_child_is_not_scaled)
{
    struct fixture g;
    fixture_open(&g, plain(SHARE_HIERARCHICAL));
    fixture_node(&g, 30, 30);
    struct queue *n3 = fixture_queue(&g, (struct queue_def){0});
    struct job *jobs[] = {hungry_under(&g, NULL, 1, 0, 30), hungry_under(&g, NULL, 1, 0, 30),
                          hungry_under(&g, n3, 1, 0, 30), hungry_under(&g, n3, 0, 1, 30),
                          hungry_under(&g, NULL, 0, 1, 30)};
    settle(&g);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_int_equal(jobs[i]->staying, i < 3 ? 10 : 15);
    fixture_close(&g);
}

TEST(weights_divide_what_is_in_demand)
{
    static const struct {
        const char *name;
        int64_t pool, weight[3], demand[3], limit, guarantee,
            want[3]; /* the bounds are the first's */
    } cases[] = {
        {"by weight", 12, {1, 2, 3}, {20, 20, 20}, -1, -1, {2, 4, 6}},
        {"what one does not want goes to the others",
         12,
         {1, 1, 2},
         {20, 20, 2},
         -1,
         -1,
         {5, 5, 2}},
        {"enough for all", 12, {1, 1, 1}, {1, 2, 3}, -1, -1, {1, 2, 3}},
        {"a limit", 12, {4, 1, 1}, {20, 20, 20}, 2, -1, {2, 5, 5}},
        {"a guarantee", 12, {1, 1, 1}, {20, 20, 20}, -1, 8, {8, 2, 2}},
        {"nothing is lost to rounding", 10, {1, 1, 1}, {20, 20, 20}, -1, -1, {3, 3, 4}},
    };
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        struct fixture g;
        struct job *jobs[3];
        fixture_open(
            &g, (struct queue_tree_policy){PREEMPT_NOWHERE, SHARE_OF_DESERVED,
                                           .derives_deserved = true, .deserved_is_limit = true,
                                           .keeps_guarantees_free = true, .reserve_after = NEVER});
        fixture_node(&g, cases[c].pool, 0);
        for (size_t i = 0; i < 3; i++)
            jobs[i] = hungry(&g,
                             (struct queue_def){
                                 .limit = fixture_amounts(&g, i ? -1 : cases[c].limit, -1),
                                 .guarantee = fixture_amounts(&g, i ? -1 : cases[c].guarantee, -1),
                                 .weight = (double)cases[c].weight[i]},
                             1, 0, (size_t)cases[c].demand[i]);
        settle(&g);
        for (size_t i = 0; i < 3; i++)
            if (jobs[i]->staying != cases[c].want[i])
                fail_msg("%s: queue %zu runs %u", cases[c].name, i, jobs[i]->staying);
        fixture_close(&g);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dominant_shares_end_equal),
        cmocka_unit_test(a_sibling_that_has_all_the_cpus_does_not_starve_a_queue_of_gpus),
        cmocka_unit_test(a_blocked_child_is_not_scaled),
        cmocka_unit_test(weights_divide_what_is_in_demand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
