/* Runs seeded random sequences of operations (histories) on a cluster. With every set of SIMD
 * kernels, the engine must choose the same nodes as the reference implementation, and every
 * rollback must restore the state. Set STOWPLAN_SEEDS to run more histories. */
#include "eval/reference/reference.h"
#include "random_cluster.h"
#include "sched/engine/choose.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/transaction.h"
#include "sched/queue/plan.h"
#include "support.h"

enum {
    STEPS = 160,
    MAX_DEPTH = 4,
};

struct history {
    struct random_cluster rc;
    uint64_t seed;
    size_t step, depth;
    struct transaction transactions[MAX_DEPTH];
    uint64_t digests[MAX_DEPTH];
};

/* Counts the cases that were reached. Histories that missed one of these would prove little. */
static struct {
    size_t ranked, searched, placed, preempted, refused;
} seen;

#define EXPECT(h, condition)                                                                       \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %llu, step %zu, %s: %s", (unsigned long long)(h)->seed, (h)->step,      \
                     (h)->rc.cluster->kernels->name, #condition);                                  \
    } while (0)

static node_id some_node(struct history *h)
{
    const struct cluster *cluster = h->rc.cluster;
    node_id node = draw(&h->rc.seed, cluster_slot_count(cluster));
    while (!cluster->nodes[node].def)
        node = (node + 1) % cluster_slot_count(cluster);
    return node;
}

static task_id some_task(struct history *h)
{
    const struct cluster *cluster = h->rc.cluster;
    task_id id = draw(&h->rc.seed, cluster->tasks.count + 1);
    bool is_live =
        id < cluster->tasks.count && task_at(cluster, id)->group && !task_at(cluster, id)->removed;
    return is_live ? id : NO_TASK;
}

static task_id new_task(struct history *h, uint32_t spec)
{
    task_id id;
    struct task_def def = random_task(&h->rc, spec);
    EXPECT(h, task_add(h->rc.cluster, &def, &id) == STOW_OK);
    return id;
}

static void check_scorecard(struct history *h, task_id id)
{
    struct cluster *cluster = h->rc.cluster;
    struct task_class *class;
    struct scorecard card;
    EXPECT(h, task_class_of(cluster, id, &class) == STOW_OK);
    EXPECT(h, scorecard_make(&card, cluster, class) == STOW_OK);
    struct reference reference = reference_create(cluster, id);
    size_t feasible = 0;
    for (node_id node = 0; node < cluster_slot_count(cluster); node++)
        if (cluster->nodes[node].def && reference_filter(&reference, node) == REFERENCE_FITS)
            EXPECT(h, feasible < card.node_count && card.nodes[feasible++] == node);
    EXPECT(h, feasible == card.node_count);
    int64_t *totals = must_array(feasible, int64_t);
    reference_score(&reference, card.nodes, feasible, totals);
    for (size_t i = 0; i < feasible; i++) {
        for (size_t s = 0; s < class->score_count; s++)
            totals[i] -= (int64_t)card.scores[s * feasible + i];
        EXPECT(h, totals[i] == 0);
    }
    free(totals);
    reference_free(&reference);
    scorecard_free(&card);
}

static node_id preempt(struct history *h, task_id id)
{
    struct cluster *cluster = h->rc.cluster;
    struct decision found = {0};
    struct task_ids expected;
    EXPECT(h, preempt_find(cluster, id, &found) == STOW_OK);
    EXPECT(h, found.node == reference_preempt(cluster, id, &expected));
    EXPECT(h, found.victims.count == expected.count);
    EACH_IN (i, &expected) {
        EXPECT(h, found.victims.at[i] == expected.at[i]);
        EXPECT(h, task_remove(cluster, expected.at[i]) == STOW_OK);
    }
    seen.preempted += expected.count > 0;
    vec_free(&expected);
    decision_free(&found);
    return found.node;
}

static void place(struct history *h, task_id id)
{
    struct cluster *cluster = h->rc.cluster;
    struct task_class *class;
    node_id node;
    EXPECT(h, choose_node(cluster, id, &node) == STOW_OK);
    EXPECT(h, node == reference_choose(cluster, id));
    EXPECT(h, task_class_of(cluster, id, &class) == STOW_OK);
    seen.ranked += class->ranking != NULL;
    seen.searched += !cluster->cache.search_thresholds.min_nodes && class->is_bounded;
    if (chance(&h->rc.seed, 10))
        check_scorecard(h, id);
    if (node == NO_NODE)
        node = preempt(h, id);
    if (node != NO_NODE)
        EXPECT(h, task_assign(cluster, id, node) == STOW_OK);
    else if (chance(&h->rc.seed, 80))
        EXPECT(h, task_remove(cluster, id) == STOW_OK);
    seen.placed += node != NO_NODE;
    seen.refused += node == NO_NODE;
}

static void change_task(struct history *h)
{
    struct cluster *cluster = h->rc.cluster;
    task_id id = some_task(h);
    if (id == NO_TASK)
        return;
    if (chance(&h->rc.seed, 40))
        EXPECT(h, task_remove(cluster, id) == STOW_OK);
    else if (task_at(cluster, id)->node != NO_NODE)
        EXPECT(h, task_unbind(cluster, id) == STOW_OK);
    else if (chance(&h->rc.seed, 50))
        EXPECT(h, task_hold(cluster, id, some_node(h), cluster->now + draw(&h->rc.seed, 30)) ==
                      STOW_OK);
    else
        place(h, id);
}

/* Changes one part of a node, or adds, replaces or removes a node. */
static void change_node(struct history *h)
{
    struct cluster *cluster = h->rc.cluster;
    if (chance(&h->rc.seed, 60)) {
        const struct node_def *old = cluster->nodes[some_node(h)].def;
        EXPECT(h, node_put(cluster, random_node_update(&h->rc, old), NULL) == STOW_OK);
        return;
    }
    if (chance(&h->rc.seed, 70) || cluster->node_count == 1) {
        const struct node_def *def = random_node(&h->rc, draw(&h->rc.seed, h->rc.node_names));
        EXPECT(h, node_put(cluster, def, NULL) == STOW_OK);
        return;
    }
    node_id node = some_node(h);
    while (cluster->nodes[node].task_count)
        EXPECT(h, task_unbind(cluster, cluster->nodes[node].first_task) == STOW_OK);
    stow_status expected = cluster->nodes[node].hold_count ? STOW_EBUSY : STOW_OK;
    EXPECT(h, node_remove(cluster, node) == expected);
}

static void end_transaction(struct history *h)
{
    h->depth--;
    if (chance(&h->rc.seed, 30)) {
        transaction_commit(h->rc.cluster);
        return;
    }
    transaction_rollback(h->rc.cluster, h->transactions[h->depth]);
    EXPECT(h, state_digest(h->rc.cluster) == h->digests[h->depth]);
}

static void take_step(struct history *h)
{
    struct random_cluster *rc = &h->rc;
    uint32_t roll = draw(&rc->seed, 100), spec = draw(&rc->seed, RANDOM_SPECS);
    rc->cluster->now++;
    if (roll < 45) {
        for (uint32_t i = 1 + draw(&rc->seed, 5); i; i--)
            place(h, new_task(h, spec));
    } else if (roll < 70) {
        change_task(h);
    } else if (roll < 75) {
        task_id id = new_task(h, spec);
        EXPECT(h, task_hold(rc->cluster, id, some_node(h),
                            rc->cluster->now + draw(&rc->seed, 60)) == STOW_OK);
    } else if (roll < 79) {
        change_node(h);
    } else if (roll < 82) {
        rc->specs[spec] = random_spec(rc, rc->specs[spec]->profile);
    } else if (roll < 86) {
        const char *budget = random_budget(rc);
        EXPECT(h, budget_set(rc->cluster, budget, draw(&rc->seed, 3)) == STOW_OK);
    } else if (roll < 92 && h->depth < MAX_DEPTH) {
        h->digests[h->depth] = state_digest(rc->cluster);
        h->transactions[h->depth++] = transaction_begin(rc->cluster);
    } else if (h->depth) {
        end_transaction(h);
    } else if (roll == 99) {
        random_cluster_collect(rc);
    }
}

static void run_history(uint64_t seed, const struct kernels *kernels)
{
    static const uint32_t sizes[] = {4, 12, 40, 150};
    struct history h = {random_cluster_create(seed, kernels, sizes[seed % COUNT_OF(sizes)]), seed};
    struct cluster *cluster = h.rc.cluster;
    if (seed % 3 == 0)
        random_cluster_force_search(&h.rc);
    if (seed % 5 == 0)
        cluster->cache.budget_bytes = cluster->cache.table_budget_bytes = 100000;
    for (uint32_t i = 0; i < h.rc.node_names - h.rc.node_names / 8; i++)
        EXPECT(&h, node_put(cluster, random_node(&h.rc, i), NULL) == STOW_OK);
    for (uint32_t i = 0; i < h.rc.node_names; i++) {
        task_id id = new_task(&h, draw(&h.rc.seed, RANDOM_SPECS));
        EXPECT(&h, task_bind(cluster, id, some_node(&h), NULL) == STOW_OK);
    }
    for (; h.step < STEPS; h.step++)
        take_step(&h);
    while (h.depth)
        end_transaction(&h);
    cluster_free(cluster);
}

TEST(histories_agree_with_the_reference_for_all_kernels)
{
    uint64_t seeds = long_seed_count(40);
    for (size_t path = 0; kernels_available(path); path++) {
        print_message("%s\n", kernels_available(path)->name);
        for (uint64_t seed = 1; seed <= seeds; seed++)
            run_history(seed + path * seeds, kernels_available(path));
    }
    print_message(
        "%zu placed (%zu by a ranking, %zu by a search, %zu by preemption), %zu refused\n",
        seen.placed, seen.ranked, seen.searched, seen.preempted, seen.refused);
    assert_true(seen.ranked > 100 && seen.searched > 100 && seen.preempted > 100 &&
                seen.refused > 100);
}

/* Uses enough nodes for counters to stay hash maps, and more changes than the journal can hold. */
TEST(a_ranking_survives_falling_behind)
{
    struct history h = {random_cluster_create(3, kernels_choose(NULL), 700), 3};
    struct cluster *cluster = h.rc.cluster;
    for (uint32_t i = 0; i < h.rc.node_names; i++)
        EXPECT(&h, node_put(cluster, random_node(&h.rc, i), NULL) == STOW_OK);
    for (; h.step < 120; h.step++) {
        place(&h, new_task(&h, (uint32_t)h.step % RANDOM_SPECS));
        task_id busy = new_task(&h, 0);
        for (size_t i = h.step % 40 == 39 ? JOURNAL_LENGTH : 0; i; i--) {
            EXPECT(&h, task_bind(cluster, busy, some_node(&h), NULL) == STOW_OK);
            EXPECT(&h, i == JOURNAL_LENGTH / 2 || task_unbind(cluster, busy) == STOW_OK);
            busy = i == JOURNAL_LENGTH / 2 ? new_task(&h, 0) : busy;
        }
    }
    cluster_free(cluster);
}

static struct task_class *class_of(struct history *h, task_id id)
{
    struct task_class *class;
    EXPECT(h, task_class_of(h->rc.cluster, id, &class) == STOW_OK);
    return class;
}

/* Changes nodes between all choices, with so few specs that what is cached is always used again. */
TEST(the_cache_follows_every_kind_of_node_change)
{
    static const uint32_t sizes[] = {3, 8, 24, 90};
    size_t changes = 0, kept_classes = 0, kept_rankings = 0;
    for (uint64_t seed = 1; seed <= 160; seed++) {
        struct history h = {
            random_cluster_create(seed, kernels_choose(NULL), sizes[seed % COUNT_OF(sizes)]), seed};
        struct cluster *cluster = h.rc.cluster;
        if (seed % 3 == 0)
            random_cluster_force_search(&h.rc);
        for (uint32_t i = 0; i < h.rc.node_names - h.rc.node_names / 3; i++)
            EXPECT(&h, node_put(cluster, random_node(&h.rc, i), NULL) == STOW_OK);
        for (; h.step < 100; h.step++) {
            task_id id = new_task(&h, draw(&h.rc.seed, 3));
            const struct task_class *before = class_of(&h, id);
            uint64_t clears = cluster->cache.clears;
            if (chance(&h.rc.seed, 10) && h.depth < MAX_DEPTH) {
                h.digests[h.depth] = state_digest(cluster);
                h.transactions[h.depth++] = transaction_begin(cluster);
            }
            change_node(&h);
            bool is_kept = class_of(&h, id) == before && clears == cluster->cache.clears;
            changes++;
            kept_classes += is_kept;
            kept_rankings += is_kept && before->ranking;
            check_scorecard(&h, id);
            place(&h, id);
            change_task(&h);
            if (h.depth && chance(&h.rc.seed, 20))
                end_transaction(&h);
        }
        while (h.depth)
            end_transaction(&h);
        cluster_free(cluster);
    }
    print_message("%zu changes kept %zu classes and %zu rankings\n", changes, kept_classes,
                  kept_rankings);
    assert_true(kept_classes > changes / 2 && kept_rankings > 100);
}

TEST(a_plan_overfills_nothing_and_leaves_nothing_that_fits)
{
    for (uint64_t seed = 1; seed <= 60; seed++) {
        struct history h = {random_cluster_create(seed, kernels_choose(NULL), 10), seed};
        struct cluster *cluster = h.rc.cluster;
        for (uint32_t i = 0; i < h.rc.node_names; i++)
            EXPECT(&h, node_put(cluster, random_node(&h.rc, i), NULL) == STOW_OK);
        for (; h.step < 3; h.step++) {
            struct queue_tree tree;
            struct plan plan = {&tree};
            EXPECT(&h, queue_tree_init(&tree, cluster) == STOW_OK);
            for (int i = 0; i < 25; i++)
                EXPECT(&h,
                       plan_add(&plan, new_task(&h, draw(&h.rc.seed, RANDOM_SPECS))) == STOW_OK);
            EXPECT(&h, plan_run(&plan) == STOW_OK);
            EXPECT(&h, reference_find_overfilled(cluster) == NO_NODE);
            EACH_IN (i, &tree.default_job.parked)
                EXPECT(&h,
                       reference_choose(cluster, tree.default_job.parked.at[i].task) == NO_NODE);
            for (const struct eviction *e = plan.evictions.at;
                 e && e < plan.evictions.at + plan.evictions.count; e++)
                EXPECT(&h, task_spec(cluster, e->task)->priority <
                               task_spec(cluster, e->preemptor)->priority);
            plan_free(&plan);
            queue_tree_free(&tree);
        }
        cluster_free(cluster);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(histories_agree_with_the_reference_for_all_kernels),
        cmocka_unit_test(a_ranking_survives_falling_behind),
        cmocka_unit_test(the_cache_follows_every_kind_of_node_change),
        cmocka_unit_test(a_plan_overfills_nothing_and_leaves_nothing_that_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
