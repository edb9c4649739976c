/* Failing each allocation in turn must leak nothing, leave the cluster as it was, and leave it
 * able to give the right answer afterwards. */
#include "base/util/must.h"
#include "failing_alloc.h"
#include "sched/engine/transaction.h"
#include "sched/queue/plan.h"
#include "support.h"
#include "random_cluster.h"

enum {
    NODES = 9,
    NEW_TASKS = 16,
};

/* Made beforehand, since the universe's helpers do not expect memory to run out. */
struct script {
    const struct node_def *nodes[3];
    struct task_def tasks[NEW_TASKS];
    const char *budget;
};

static struct universe set_up(uint64_t seed, struct script *script)
{
    struct universe u = universe_create(seed, kernels_choose(NULL), NODES);
    if (seed % 2)
        universe_bound(&u);
    for (uint32_t i = 0; i < NODES; i++)
        must_succeed(node_put(u.cluster, universe_node(&u, i), NULL));
    for (uint32_t i = 0; i < 3 * NODES; i++) {
        task_id id;
        struct task_def def = universe_task(&u, i % UNIVERSE_SPECS);
        must_succeed(task_add(u.cluster, &def, &id));
        must_succeed(task_bind(u.cluster, id, i % NODES, NULL));
    }
    for (uint32_t i = 0; i < COUNT_OF(script->nodes); i++)
        script->nodes[i] = universe_node(&u, NODES - 2 + i);
    for (uint32_t i = 0; i < NEW_TASKS; i++)
        script->tasks[i] = universe_task(&u, (i / 2 + (uint32_t)seed) % UNIVERSE_SPECS);
    script->budget = universe_budget(&u);
    return u;
}

static stow_status act(struct cluster *cluster, const struct script *script, struct plan *plan,
                       node_id *outcome)
{
    task_id ids[NEW_TASKS];
    TRY(budget_set(cluster, script->budget, 1));
    TRY(task_remove(cluster, 1));
    for (size_t i = 0; i < NEW_TASKS; i++) {
        TRY(task_add(cluster, &script->tasks[i], &ids[i]));
        TRY(plan_add(plan, ids[i]));
        if (i == 2)
            TRY(task_hold(cluster, ids[i], 0, INT64_MAX));
        if (i != NEW_TASKS / 2)
            continue;
        TRY(plan_run(plan));
        for (size_t n = 0; n < COUNT_OF(script->nodes); n++)
            TRY(node_put(cluster, script->nodes[n], NULL));
    }
    TRY(plan_run(plan));
    for (size_t i = 0; i < NEW_TASKS; i++)
        outcome[i] = task_at(cluster, ids[i])->node;
    return STOW_OK;
}

static stow_status try_and_roll_back(struct cluster *cluster, const struct script *script,
                                     node_id *outcome)
{
    struct queue_tree tree;
    struct plan plan = {&tree};
    stow_status status = queue_tree_init(&tree, cluster);
    struct transaction trial = transaction_begin(cluster);
    if (status == STOW_OK)
        status = act(cluster, script, &plan, outcome);
    transaction_rollback(cluster, trial);
    plan_free(&plan);
    queue_tree_free(&tree);
    return status;
}

static bool survives_failure(uint64_t seed, size_t successes, const node_id *expected)
{
    long live = allocations_live();
    struct script script;
    struct universe u = set_up(seed, &script);
    uint64_t before = state_digest(u.cluster);
    node_id outcome[NEW_TASKS];
    fail_allocation_after(successes);
    stow_status status = try_and_roll_back(u.cluster, &script, outcome);
    bool failed = allocation_failed();
    assert_true(status == STOW_OK || (failed && status == STOW_ENOMEM));
    assert_int_equal(state_digest(u.cluster), before);
    if (status == STOW_OK) /* a cache did without */
        assert_memory_equal(outcome, expected, sizeof outcome);
    assert_int_equal(try_and_roll_back(u.cluster, &script, outcome), STOW_OK);
    assert_memory_equal(outcome, expected, sizeof outcome);
    cluster_free(u.cluster);
    assert_int_equal(allocations_live(), live);
    return failed;
}

TEST(each_allocation_can_fail)
{
    size_t total = 0;
    for (uint64_t seed = 1; seed <= 6; seed++) {
        struct script script;
        struct universe u = set_up(seed, &script);
        node_id expected[NEW_TASKS];
        assert_int_equal(try_and_roll_back(u.cluster, &script, expected), STOW_OK);
        cluster_free(u.cluster);
        for (size_t successes = 0; survives_failure(seed, successes, expected); successes++)
            total++;
    }
    print_message("%zu allocations failed in turn\n", total);
    assert_true(total > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_allocation_can_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
