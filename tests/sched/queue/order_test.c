/* Checks the queue tree against the published examples of dominant resource fairness (Ghodsi et
 * al., NSDI 2011) and of its hierarchical form (Bhattacharya et al., SoCC 2013). It also checks how
 * weights divide the cluster. */
#include "base/util/must.h"
#include "fixture.h"
#include "support.h"

/* Adds a queue with one job that has `tasks` equal pending tasks. */
static struct job *add_job(struct fixture *f, struct queue_def def, int64_t cpus, int64_t gpus,
                           size_t tasks)
{
    struct job *job = fixture_job(f, (struct job_def){fixture_queue(f, def)});
    while (tasks--)
        fixture_task(f, job_role(job, NULL), cpus, gpus, 0);
    return job;
}

static struct job *add_job_under(struct fixture *f, struct queue *parent, int64_t cpus,
                                 int64_t gpus, size_t tasks)
{
    return add_job(f, (struct queue_def){parent}, cpus, gpus, tasks);
}

static void run_round(struct fixture *f)
{
    must_succeed(round_begin(&f->tree));
    do
        must_succeed(scheduling_cycle_run(&f->cycle));
    while (f->cycle.attempt.job);
}

static struct queue_tree_policy policy_with(enum share_basis basis)
{
    return (struct queue_tree_policy){PREEMPT_NOWHERE, basis, .reserve_after = NEVER};
}

TEST(dominant_shares_end_equal)
{
    struct fixture f;
    fixture_open(&f, policy_with(SHARE_OF_CLUSTER));
    fixture_node(&f, 9, 18);
    struct job *a = add_job_under(&f, NULL, 1, 4, 9), *b = add_job_under(&f, NULL, 3, 1, 9);
    run_round(&f);
    assert_int_equal(a->staying, 3);
    assert_int_equal(b->staying, 2);
    fixture_close(&f);
}

/* Returns how many GPUs the job b in the queue n2 has after each of its first tasks has ended. */
static uint32_t after_turnover(enum share_basis basis, size_t cpu_tasks)
{
    struct fixture f;
    fixture_open(&f, policy_with(basis));
    fixture_node(&f, 10, 10);
    struct queue *n2 = fixture_queue(&f, (struct queue_def){0});
    struct job *n1 = add_job_under(&f, NULL, 0, 1, 5), *a = add_job_under(&f, n2, 1, 0, cpu_tasks);
    struct job *b = add_job_under(&f, n2, 0, 1, 5);
    run_round(&f);
    assert_true(n1->staying == 5 && a->staying == 10 && b->staying == 5);
    task_id running[5];
    size_t count = 0;
    EACH_MEMBER (id, b)
        running[count++] = id;
    for (size_t i = 0; i < 10; i++)
        fixture_task(&f, (i % 2 ? n1 : b)->roles.at[0], 0, 1, 0);
    while (count) {
        must_succeed(task_remove(f.cluster, running[--count]));
        run_round(&f);
    }
    uint32_t gpus = b->staying;
    assert_int_equal(n1->staying + gpus, 10);
    fixture_close(&f);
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
    struct fixture f;
    fixture_open(&f, policy_with(SHARE_HIERARCHICAL));
    fixture_node(&f, 30, 30);
    struct queue *n3 = fixture_queue(&f, (struct queue_def){0});
    struct job *jobs[] = {add_job_under(&f, NULL, 1, 0, 30), add_job_under(&f, NULL, 1, 0, 30),
                          add_job_under(&f, n3, 1, 0, 30), add_job_under(&f, n3, 0, 1, 30),
                          add_job_under(&f, NULL, 0, 1, 30)};
    run_round(&f);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_int_equal(jobs[i]->staying, i < 3 ? 10 : 15);
    fixture_close(&f);
}

TEST(weights_divide_what_is_in_demand)
{
    static const struct {
        const char *name;
        int64_t pool, weight[3], demand[3], limit, guarantee,
            want[3]; /* only the first queue has the limit and the guarantee */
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
        struct fixture f;
        struct job *jobs[3];
        fixture_open(
            &f, (struct queue_tree_policy){PREEMPT_NOWHERE, SHARE_OF_DESERVED,
                                           .derives_deserved = true, .deserved_is_limit = true,
                                           .keeps_guarantees_free = true, .reserve_after = NEVER});
        fixture_node(&f, cases[c].pool, 0);
        for (size_t i = 0; i < 3; i++)
            jobs[i] = add_job(&f,
                              (struct queue_def){
                                  .limit = fixture_amounts(&f, i ? -1 : cases[c].limit, -1),
                                  .guarantee = fixture_amounts(&f, i ? -1 : cases[c].guarantee, -1),
                                  .weight = (double)cases[c].weight[i]},
                              1, 0, (size_t)cases[c].demand[i]);
        run_round(&f);
        for (size_t i = 0; i < 3; i++)
            if (jobs[i]->staying != cases[c].want[i])
                fail_msg("%s: queue %zu runs %u", cases[c].name, i, jobs[i]->staying);
        fixture_close(&f);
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
