/* Tests the search on clusters that are large enough for a node index of several levels, with long
 * runs of one task class, mass removals and failing allocations. Every choice is compared with the
 * scores of all nodes, or sometimes with the reference implementation. */
#include "eval/reference/reference.h"
#include "failing_alloc.h"
#include "random_cluster.h"
#include "sched/engine/choose.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/search.h"
#include "support.h"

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

static bool place(struct random_cluster *rc, uint32_t spec)
{
    struct cluster *cluster = rc->cluster;
    struct task_def def = random_task(rc, spec);
    struct task_class *class;
    task_id id;
    node_id node;
    assert_int_equal(task_add(cluster, &def, &id), STOW_OK);
    assert_int_equal(task_class_of(cluster, id, &class), STOW_OK);
    if (chance(&rc->seed, 2))
        fail_allocation_after(draw(&rc->seed, 8));
    bool was_searched = search_best(cluster, class, &node);
    allocation_failed();
    if (!was_searched)
        assert_int_equal(choose_node(cluster, id, &node), STOW_OK);
    searches += was_searched;
    assert_int_equal(node, chance(&rc->seed, 1) ? reference_choose(cluster, id)
                                                : best_of_all(cluster, class));
    bool stays = node != NO_NODE && chance(&rc->seed, 95);
    assert_int_equal(stays ? task_assign(cluster, id, node) : task_remove(cluster, id), STOW_OK);
    return node != NO_NODE;
}

/* Binds new tasks to random nodes, whether or not they fit. */
static void scatter(struct random_cluster *rc, uint32_t count)
{
    for (task_id id; count; count--) {
        struct task_def def = random_task(rc, draw(&rc->seed, RANDOM_SPECS));
        assert_int_equal(task_add(rc->cluster, &def, &id), STOW_OK);
        assert_int_equal(task_bind(rc->cluster, id, draw(&rc->seed, rc->node_names), NULL),
                         STOW_OK);
    }
}

static void thin_out(struct random_cluster *rc, uint32_t percent)
{
    EACH_IN (id, &rc->cluster->tasks)
        if (rc->cluster->tasks.at[id].group && chance(&rc->seed, percent))
            assert_int_equal(task_remove(rc->cluster, (task_id)id), STOW_OK);
}

static void run(uint64_t seed)
{
    struct random_cluster rc =
        random_cluster_create(seed, kernels_choose(NULL), seed % 2 ? 300 : 1500);
    random_cluster_force_search(&rc);
    for (uint32_t i = 0; i < rc.node_names; i++)
        assert_int_equal(node_put(rc.cluster, random_node(&rc, i), NULL), STOW_OK);
    for (int step = 0; step < 60; step++) {
        uint32_t roll = draw(&rc.seed, 100), spec = draw(&rc.seed, RANDOM_SPECS);
        if (roll < 15) {
            scatter(&rc, roll ? rc.node_names / 2 : JOURNAL_LENGTH);
            thin_out(&rc, roll ? 10 : 90);
        } else if (roll < 20) {
            random_cluster_collect(&rc);
        } else if (roll < 30) {
            /* The specs so far may have used up the cells. */
            search_free(rc.cluster->cache.search);
            rc.cluster->cache.search = NULL;
        } else if (roll < 50) {
            rc.specs[spec] = random_spec(&rc, rc.specs[spec]->profile);
        }
        for (uint32_t left = chance(&rc.seed, 20) ? 100 : 2; left && place(&rc, spec);)
            left--;
    }
    cluster_free(rc.cluster);
}

TEST(a_search_finds_what_a_full_scan_finds)
{
    uint64_t seeds = seed_count(16);
    for (uint64_t seed = 1; seed <= seeds; seed++)
        run(seed);
    print_message("%zu searches\n", searches);
    assert_true(searches > 200 * seeds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_search_finds_what_a_full_scan_finds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
