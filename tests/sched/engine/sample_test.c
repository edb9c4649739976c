/* Tests the two ways in which a what-if question changes the choice of a node: disabling nodes, and
 * scoring only a sample of the nodes. Neither may change what fits on the other nodes. */
#include "base/core/bits.h"
#include "base/core/mix.h"
#include "eval/reference/reference.h"
#include "random_cluster.h"
#include "sched/engine/choose.h"
#include "sched/engine/transaction.h"
#include "support.h"

enum {
    SEEDS = 24,
    STEPS = 150
};

static struct random_cluster populated(uint64_t seed)
{
    struct random_cluster rc =
        random_cluster_create(seed, kernels_choose(NULL), seed % 2 ? 20 : 200);
    cluster_allow_disabling_nodes(rc.cluster, 1);
    for (uint32_t i = 0; i < rc.node_names; i++)
        assert_int_equal(node_put(rc.cluster, random_node(&rc, i), NULL), STOW_OK);
    return rc;
}

static task_id any_task(struct random_cluster *rc)
{
    struct task_def def = random_task(rc, draw(&rc->seed, RANDOM_SPECS));
    task_id id;
    assert_int_equal(task_add(rc->cluster, &def, &id), STOW_OK);
    return id;
}

static node_id choice(struct cluster *cluster, task_id id)
{
    node_id node;
    assert_int_equal(choose_node(cluster, id, &node), STOW_OK);
    return node;
}

/* Returns whether the reference implementation picks `node` when all other nodes are disabled. */
static bool fits_on(struct random_cluster *rc, task_id id, node_id node)
{
    struct transaction trial = transaction_begin(rc->cluster);
    for (node_id other = 0; other < rc->node_names; other++)
        assert_int_equal(node_set_disabled(rc->cluster, other, other != node), STOW_OK);
    bool fits = reference_choose(rc->cluster, id) == node;
    transaction_rollback(rc->cluster, trial);
    return fits;
}

TEST(a_sample_finds_a_node_that_fits_whenever_there_is_one)
{
    size_t differences = 0, refusals = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct random_cluster rc = populated(seed);
        for (int step = 0; step < STEPS; step++) {
            task_id id = any_task(&rc);
            node_id best = reference_choose(rc.cluster, id);
            rc.cluster->perturbation =
                (struct perturbation){1 + draw(&rc.seed, 100), draw(&rc.seed, 3)};
            node_id node = choice(rc.cluster, id);
            assert_int_equal(node == NO_NODE, best == NO_NODE);
            differences += node != best;
            refusals += node == NO_NODE;
            if (node == NO_NODE)
                continue;
            assert_true(fits_on(&rc, id, node));
            assert_int_equal(task_assign(rc.cluster, id, node), STOW_OK);
        }
        cluster_free(rc.cluster);
    }
    assert_true(differences > SEEDS && refusals > SEEDS);
}

/* Scores every feasible node of the sample's blocks with the reference implementation. */
static node_id best_of_sample(struct cluster *cluster, task_id id)
{
    uint64_t draw = mix(cluster->perturbation.tie_seed, perturbation_task_key(cluster, id));
    struct reference reference = reference_create(cluster, id);
    node_id *nodes = must_array(cluster_slot_count(cluster), node_id), best = NO_NODE;
    size_t count = 0;
    for (uint32_t i = 1; i <= cluster->block_count && count < cluster->perturbation.sample_size;
         i++) {
        size_t block = (draw % cluster->block_count + i) % cluster->block_count;
        EACH_BIT (lane, cluster->present[block])
            if (reference_filter(&reference, (node_id)(block * BLOCK_NODES + lane)) ==
                REFERENCE_FITS)
                nodes[count++] = (node_id)(block * BLOCK_NODES + lane);
    }
    int64_t *totals = must_array(count, int64_t);
    reference_score(&reference, nodes, count, totals);
    double top = -1;
    for (size_t i = 0; i < count; i++) {
        double luck = cluster->perturbation.tie_seed ? mix_as_fraction(mix(~draw, nodes[i])) : 0;
        double total = (double)totals[i] + luck / 2;
        if (total > top || (total == top && nodes[i] < best)) {
            top = total;
            best = nodes[i];
        }
    }
    free(totals);
    free(nodes);
    reference_free(&reference);
    return best;
}

TEST(a_sample_chooses_as_if_it_had_scored_every_node_in_it)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        const struct kernels *kernels = kernels_available(seed % 3);
        struct random_cluster rc =
            random_cluster_create(seed, kernels ? kernels : kernels_choose(NULL), 300);
        for (uint32_t i = 0; i < rc.node_names; i++)
            assert_int_equal(node_put(rc.cluster, random_node(&rc, i), NULL), STOW_OK);
        for (int step = 0; step < STEPS; step++) {
            task_id id = any_task(&rc);
            rc.cluster->perturbation =
                (struct perturbation){100 + draw(&rc.seed, 100), draw(&rc.seed, 3)};
            node_id node = choice(rc.cluster, id);
            assert_int_equal(node, best_of_sample(rc.cluster, id));
            if (node != NO_NODE)
                assert_int_equal(task_assign(rc.cluster, id, node), STOW_OK);
        }
        cluster_free(rc.cluster);
    }
}

TEST(a_disabled_node_is_skipped_until_that_is_undone)
{
    size_t moves = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct random_cluster rc = populated(seed);
        for (int step = 0; step < STEPS; step++) {
            task_id id = any_task(&rc);
            node_id best = choice(rc.cluster, id);
            if (best == NO_NODE)
                continue;
            struct transaction trial = transaction_begin(rc.cluster);
            assert_int_equal(node_set_disabled(rc.cluster, best, true), STOW_OK);
            node_id next = choice(rc.cluster, id);
            assert_int_not_equal(next, best);
            assert_int_equal(next, reference_choose(rc.cluster, id));
            moves += next != NO_NODE;
            transaction_rollback(rc.cluster, trial);
            assert_int_equal(choice(rc.cluster, id), best);
            assert_int_equal(task_assign(rc.cluster, id, best), STOW_OK);
        }
        cluster_free(rc.cluster);
    }
    assert_true(moves > SEEDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_finds_a_node_that_fits_whenever_there_is_one),
        cmocka_unit_test(a_sample_chooses_as_if_it_had_scored_every_node_in_it),
        cmocka_unit_test(a_disabled_node_is_skipped_until_that_is_undone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
