/* The two ways in which a what-if question bends a choice: it takes nodes out of service, and it
 * looks at only some nodes, as other schedulers do. Neither may change what fits where. */
#include "eval/reference/reference.h"
#include "sched/engine/choose.h"
#include "sched/engine/transaction.h"
#include "support.h"
#include "random_cluster.h"

enum {
    SEEDS = 24,
    STEPS = 150
};

static struct universe populated(uint64_t seed)
{
    struct universe u = universe_create(seed, kernels_choose(NULL), seed % 2 ? 20 : 200);
    cluster_allow_disabling_nodes(u.cluster, 1);
    for (uint32_t i = 0; i < u.node_names; i++)
        assert_int_equal(node_put(u.cluster, universe_node(&u, i), NULL), STOW_OK);
    return u;
}

static task_id any_task(struct universe *u)
{
    struct task_def def = universe_task(u, draw(&u->seed, UNIVERSE_SPECS));
    task_id id;
    assert_int_equal(task_add(u->cluster, &def, &id), STOW_OK);
    return id;
}

static node_id choice(struct cluster *cluster, task_id id)
{
    node_id node;
    assert_int_equal(choose_node(cluster, id, &node), STOW_OK);
    return node;
}

/* Whether the twin picks the node once all others are shut. */
static bool fits_on(struct universe *u, task_id id, node_id node)
{
    struct transaction trial = transaction_begin(u->cluster);
    for (node_id other = 0; other < u->node_names; other++)
        assert_int_equal(node_set_disabled(u->cluster, other, other != node), STOW_OK);
    bool fits = reference_choose(u->cluster, id) == node;
    transaction_rollback(u->cluster, trial);
    return fits;
}

TEST(a_sample_finds_a_node_that_fits_whenever_there_is_one)
{
    size_t differences = 0, refusals = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct universe u = populated(seed);
        for (int step = 0; step < STEPS; step++) {
            task_id id = any_task(&u);
            node_id best = reference_choose(u.cluster, id);
            u.cluster->perturbation =
                (struct perturbation){1 + draw(&u.seed, 100), draw(&u.seed, 3)};
            node_id node = choice(u.cluster, id);
            assert_int_equal(node == NO_NODE, best == NO_NODE);
            differences += node != best;
            refusals += node == NO_NODE;
            if (node == NO_NODE)
                continue;
            assert_true(fits_on(&u, id, node));
            assert_int_equal(task_assign(u.cluster, id, node), STOW_OK);
        }
        cluster_free(u.cluster);
    }
    assert_true(differences > SEEDS && refusals > SEEDS);
}

TEST(a_node_that_is_shut_is_passed_over_until_that_is_undone)
{
    size_t moves = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct universe u = populated(seed);
        for (int step = 0; step < STEPS; step++) {
            task_id id = any_task(&u);
            node_id best = choice(u.cluster, id);
            if (best == NO_NODE)
                continue;
            struct transaction trial = transaction_begin(u.cluster);
            assert_int_equal(node_set_disabled(u.cluster, best, true), STOW_OK);
            node_id next = choice(u.cluster, id);
            assert_int_not_equal(next, best);
            assert_int_equal(next, reference_choose(u.cluster, id));
            moves += next != NO_NODE;
            transaction_rollback(u.cluster, trial);
            assert_int_equal(choice(u.cluster, id), best);
            assert_int_equal(task_assign(u.cluster, id, best), STOW_OK);
        }
        cluster_free(u.cluster);
    }
    assert_true(moves > SEEDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_finds_a_node_that_fits_whenever_there_is_one),
        cmocka_unit_test(a_node_that_is_shut_is_passed_over_until_that_is_undone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
