/* Fails each allocation in turn. The engine must leak nothing, leave the cluster as it was, and
 * still give the right answer afterwards. */
#include "base/util/must.h"
#include "failing_alloc.h"
#include "random_cluster.h"
#include "sched/engine/transaction.h"
#include "sched/queue/plan.h"
#include "support.h"

enum {
    NODES = 9,
    NEW_TASKS = 16,
};

/* The inputs are made beforehand, because random_cluster.c does not handle running out of
 * memory. */
struct script {
    const struct node_def *nodes[6];
    struct task_def tasks[NEW_TASKS];
    const char *budget;
};

static struct random_cluster set_up(uint64_t seed, struct script *script)
{
    struct random_cluster rc = random_cluster_create(seed, kernels_choose(NULL), NODES);
    if (seed % 2)
        random_cluster_force_search(&rc);
    for (uint32_t i = 0; i < NODES; i++)
        must_succeed(node_put(rc.cluster, random_node(&rc, i), NULL));
    for (uint32_t i = 0; i < 3 * NODES; i++) {
        task_id id;
        struct task_def def = random_task(&rc, i % RANDOM_SPECS);
        must_succeed(task_add(rc.cluster, &def, &id));
        must_succeed(task_bind(rc.cluster, id, i % NODES, NULL));
    }
    for (uint32_t i = 0; i < COUNT_OF(script->nodes); i++)
        script->nodes[i] = i < 3 ? random_node_update(&rc, rc.cluster->nodes[i].def)
                                 : random_node(&rc, NODES - 5 + i);
    for (uint32_t i = 0; i < NEW_TASKS; i++)
        script->tasks[i] = random_task(&rc, (i / 2 + (uint32_t)seed) % RANDOM_SPECS);
    script->budget = random_budget(&rc);
    return rc;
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
    struct random_cluster rc = set_up(seed, &script);
    uint64_t before = state_digest(rc.cluster);
    node_id outcome[NEW_TASKS];
    fail_allocation_after(successes);
    stow_status status = try_and_roll_back(rc.cluster, &script, outcome);
    bool failed = allocation_failed();
    assert_true(status == STOW_OK || (failed && status == STOW_ENOMEM));
    assert_int_equal(state_digest(rc.cluster), before);
    if (status == STOW_OK) /* only an optional cache failed to allocate */
        assert_memory_equal(outcome, expected, sizeof outcome);
    assert_int_equal(try_and_roll_back(rc.cluster, &script, outcome), STOW_OK);
    assert_memory_equal(outcome, expected, sizeof outcome);
    cluster_free(rc.cluster);
    assert_int_equal(allocations_live(), live);
    return failed;
}

TEST(each_allocation_can_fail)
{
    size_t total = 0;
    for (uint64_t seed = 1; seed <= 6; seed++) {
        struct script script;
        struct random_cluster rc = set_up(seed, &script);
        node_id expected[NEW_TASKS];
        assert_int_equal(try_and_roll_back(rc.cluster, &script, expected), STOW_OK);
        cluster_free(rc.cluster);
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
