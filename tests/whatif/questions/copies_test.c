/* Compares the count of copies by arithmetic with placing them one by one. */
#include "sched/engine/choose.h"
#include "sched/engine/random_cluster.h"
#include "sched/engine/task_class.h"
#include "sched/engine/transaction.h"
#include "support.h"
#include "whatif/questions/copies.h"

enum {
    SEEDS = 150,
    STEPS = 60
};

/* Returns NO_TASK if the task fits nowhere. */
static task_id place(struct cluster *cluster, const struct task_def *def)
{
    task_id task;
    node_id node;
    assert_int_equal(task_add(cluster, def, &task), STOW_OK);
    assert_int_equal(choose_node(cluster, task, &node), STOW_OK);
    if (node == NO_NODE)
        return NO_TASK;
    assert_int_equal(task_assign(cluster, task, node), STOW_OK);
    return task;
}

/* Places copies on random feasible nodes, and undoes that. */
static int64_t count_one_by_one(struct random_cluster *rc, const struct task_def *def, int64_t most)
{
    struct transaction trial = transaction_begin(rc->cluster);
    rc->cluster->perturbation = (struct perturbation){1, 1 + draw(&rc->seed, 1000)};
    int64_t count = 0;
    while (count < most && place(rc->cluster, def) != NO_TASK)
        count++;
    transaction_rollback(rc->cluster, trial);
    return count;
}

/* These copies share their volumes. test_shortcuts.py covers those that have their own. */
TEST(the_count_is_that_of_placing_in_any_order)
{
    size_t counted[2][2] = {0}; /* by whether a filter is relative, and whether `most` fit */
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct random_cluster rc = random_cluster_create(seed, kernels_choose(NULL),
                                                         seed % 4 ? 5 + (uint32_t)seed % 20 : 200);
        for (uint32_t i = 0; i < rc.node_names; i++)
            assert_int_equal(node_put(rc.cluster, random_node(&rc, i), NULL), STOW_OK);
        for (int step = 0; step < STEPS; step++) {
            struct task_def def = random_task(&rc, draw(&rc.seed, RANDOM_SPECS));
            if (seed % 3 == 0 && chance(&rc.seed, 10)) {
                task_id holder;
                assert_int_equal(task_add(rc.cluster, &def, &holder), STOW_OK);
                assert_int_equal(
                    task_hold(rc.cluster, holder, draw(&rc.seed, rc.node_names), INT64_MAX),
                    STOW_OK);
            }
            int64_t most = 1 + draw(&rc.seed, 150), wanted = count_one_by_one(&rc, &def, most);
            task_id task = place(rc.cluster, &def);
            int64_t count =
                task == NO_TASK ? COUNT_UNKNOWN : copies_count(rc.cluster, task, most, false);
            if (count == COUNT_UNKNOWN)
                continue;
            if (count != wanted)
                fail_msg("seed %d, step %d: %d, not %d", (int)seed, step, (int)count, (int)wanted);
            struct task_class *class;
            assert_int_equal(task_class_of(rc.cluster, task, &class), STOW_OK);
            counted[class->has_relative_filter][count == most]++;
        }
        cluster_free(rc.cluster);
    }
    for (size_t i = 0; i < 4; i++)
        assert_true(counted[i / 2][i % 2] > SEEDS / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_count_is_that_of_placing_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
