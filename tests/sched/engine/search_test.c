/* Clusters that are large enough for an atlas of several levels, under long runs of one shape, mass
 * removals and failing allocations. Every choice is compared with a pass over all nodes, and some
 * with the naive twin. */
#include "eval/reference/reference.h"
#include "failing_alloc.h"
#include "sched/engine/choose.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/search.h"
#include "support.h"
#include "random_cluster.h"

static size_t searches;

static node_id best_of_all(struct cluster *cluster, const struct task_class *class)
{
    struct scorecard card;
    assert_int_equal(scorecard_make(&card, cluster, class), STOW_OK);
    node_id best = NO_NODE;
    double top = -1;
    for (size_t i = 0; i < card.node_count; i++) {
        double total = 0;
        for (size_t s = 0; s < class->score_count; s++)
            total += card.scores[s * card.node_count + i];
        best = total > top ? card.nodes[i] : best;
        top = total > top ? total : top;
    }
    scorecard_free(&card);
    return best;
}

static bool place(struct universe *u, uint32_t spec)
{
    struct cluster *cluster = u->cluster;
    struct task_def def = universe_task(u, spec);
    struct task_class *class;
    task_id id;
    node_id node;
    assert_int_equal(task_add(cluster, &def, &id), STOW_OK);
    assert_int_equal(task_class_of(cluster, id, &class), STOW_OK);
    if (chance(&u->seed, 2))
        fail_allocation_after(draw(&u->seed, 8));
    bool was_searched = search_best(cluster, class, &node);
    allocation_failed();
    if (!was_searched)
        assert_int_equal(choose_node(cluster, id, &node), STOW_OK);
    searches += was_searched;
    assert_int_equal(node, chance(&u->seed, 1) ? reference_choose(cluster, id)
                                               : best_of_all(cluster, class));
    bool stays = node != NO_NODE && chance(&u->seed, 95);
    assert_int_equal(stays ? task_assign(cluster, id, node) : task_remove(cluster, id), STOW_OK);
    return node != NO_NODE;
}

/* Fit or not. */
static void scatter(struct universe *u, uint32_t count)
{
    for (task_id id; count; count--) {
        struct task_def def = universe_task(u, draw(&u->seed, UNIVERSE_SPECS));
        assert_int_equal(task_add(u->cluster, &def, &id), STOW_OK);
        assert_int_equal(task_bind(u->cluster, id, draw(&u->seed, u->node_names), NULL), STOW_OK);
    }
}

static void thin_out(struct universe *u, uint32_t percent)
{
    EACH_IN (id, &u->cluster->tasks)
        if (u->cluster->tasks.at[id].group && chance(&u->seed, percent))
            assert_int_equal(task_remove(u->cluster, (task_id)id), STOW_OK);
}

static void run(uint64_t seed)
{
    struct universe u = universe_create(seed, kernels_choose(NULL), seed % 2 ? 300 : 1500);
    universe_bound(&u);
    for (uint32_t i = 0; i < u.node_names; i++)
        assert_int_equal(node_put(u.cluster, universe_node(&u, i), NULL), STOW_OK);
    for (int step = 0; step < 60; step++) {
        uint32_t roll = draw(&u.seed, 100), spec = draw(&u.seed, UNIVERSE_SPECS);
        if (roll < 15) {
            scatter(&u, roll ? u.node_names / 2 : JOURNAL_LENGTH);
            thin_out(&u, roll ? 10 : 90);
        } else if (roll < 20) {
            universe_collect(&u);
        } else if (roll < 40) {
            u.specs[spec] = universe_spec(&u, u.specs[spec]->profile);
        }
        for (uint32_t left = chance(&u.seed, 20) ? 100 : 2; left && place(&u, spec);)
            left--;
    }
    cluster_free(u.cluster);
}

TEST(a_search_finds_what_a_pass_finds)
{
    const char *wanted = getenv("STOWPLAN_SEEDS");
    uint64_t seeds = wanted ? strtoull(wanted, NULL, 10) : 16;
    for (uint64_t seed = 1; seed <= seeds; seed++)
        run(seed);
    print_message("%zu searches\n", searches);
    assert_true(searches > 300 * seeds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_search_finds_what_a_pass_finds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
