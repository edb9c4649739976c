/* Compares the device allocator with its naive twin, in random histories. */
#include "base/util/text.h"
#include "failing_alloc.h"
#include "sched/engine/choose.h"
#include "sched/engine/device_grants.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/transaction.h"
#include "sched/plugins/naive_devices.h"
#include "sched/plugins/profiles.h"
#include "sched/plugins/random_devices.h"
#include "sched/preempt/preempt.h"
#include "sched/queue/pending.h"
#include "sched/queue/plan.h"
#include "support.h"

#include <math.h>

enum {
    NODES = 5,
    SPECS = 6,
    STEPS = 50,
};

struct history {
    struct device_fixture f;
    struct cluster *cluster;
    uint64_t seed;
    bool packs;
    struct task_def defs[SPECS];
    const struct grant *pins[CLAIM_NAMES];
    struct naive_solution solutions[NODES];
};

#define CHECK(h, condition) ((condition) ? (void)0 : fail_at((h)->seed, #condition))

static void fail_at(uint64_t seed, const char *condition)
{
    fail_msg("seed %llu: %s", (unsigned long long)seed, condition);
}

static void history_open(struct history *h, uint64_t seed, bool packs)
{
    struct device_fixture *f = &h->f;
    *h = (struct history){.seed = seed, .packs = packs};
    device_fixture_open(f, seed * UINT64_C(0x9E3779B97F4A7C15), packs);
    h->cluster = f->cluster;
    f->has_errors = chance(&f->seed, 25);
    f->has_names = chance(&f->seed, 50);
    if (chance(&f->seed, 25))
        must_succeed(cluster_set_shared_pools(f->cluster, random_pools(f, true)));
    for (size_t i = 0; i < NODES; i++)
        device_fixture_put_node(f, i, random_pools(f, false));
    for (size_t i = 0; i < SPECS; i++)
        h->defs[i] = device_fixture_task(f, random_claims(f), (int64_t)i % 3);
}

static LIST(struct grant) pins_of(struct history *h)
{
    size_t begin = list_begin(h->f.atoms);
    for (size_t i = 0; i < CLAIM_NAMES; i++)
        if (h->pins[i])
            list_add(h->f.atoms, h->pins[i]);
    return list_end(h->f.atoms, begin);
}

static const struct device_needs *needs_of(const struct history *h, task_id task)
{
    return spec_clause(task_spec(h->cluster, task), CLAUSE_DEVICES);
}

static task_id add_any_task(struct history *h)
{
    task_id task;
    must_succeed(task_add(h->cluster, &h->defs[draw(&h->f.seed, SPECS)], &task));
    return task;
}

/* Writes the reason that each node should give. */
static void expect(struct history *h, task_id task, int64_t reasons[NODES])
{
    bool has_error = false;
    for (node_id node = 0; node < NODES; node++) {
        naive_solve(h->cluster, pins_of(h), needs_of(h, task), node, &h->solutions[node]);
        reasons[node] =
            h->cluster->nodes[node].task_count < 8 ? h->solutions[node].reason : REASON_RESOURCE;
        has_error |= reasons[node] == REASON_DEVICE_ERROR;
    }
    for (node_id node = 0; has_error && node < NODES; node++)
        if (reasons[node] != REASON_RESOURCE)
            reasons[node] = REASON_DEVICE_ERROR;
}

static int64_t reason_of_cause(enum device_cause cause)
{
    return cause >= DEVICE_SELECTOR_UNKNOWN ? REASON_DEVICES_UNDECIDED
           : cause >= DEVICE_SELECTOR_ERROR ? REASON_DEVICE_ERROR
           : cause >= DEVICE_TOO_FEW        ? REASON_DEVICES
           : cause                          ? REASON_CLAIM_ELSEWHERE
                                            : REASON_NONE;
}

static void check_filters(struct history *h, const struct task_class *class, const int64_t *reasons)
{
    for (node_id node = 0; node < NODES; node++) {
        const struct filter *filter = class->filters, *end = filter + class->filter_count;
        while (filter < end && !filter_rejects_node(h->cluster, filter, node))
            filter++;
        int64_t reason = filter < end ? filter->reason : REASON_NONE;
        if (reason != reasons[node])
            fail_msg("seed %d, node %u: the reason is %d, and not %d", (int)h->seed, node,
                     (int)reason, (int)reasons[node]);
        if (reasons[node] != REASON_RESOURCE)
            CHECK(h,
                  reason_of_cause(
                      device_failure_on(h->cluster, filter < end ? filter : end - 1, node).cause) ==
                      reasons[node]);
    }
}

static node_id best_by_scorecard(struct history *h, const struct task_class *class)
{
    struct scorecard card;
    node_id best = NO_NODE;
    double top = 0;
    must_succeed(scorecard_make(&card, h->cluster, class));
    for (size_t i = 0; i < card.node_count; i++) {
        double total = 0;
        for (size_t s = 0; s < class->score_count; s++)
            total += card.scores[s * card.node_count + i];
        if (best == NO_NODE || total > top) {
            best = card.nodes[i];
            top = total;
        }
    }
    scorecard_free(&card);
    return best;
}

static void check_first_solution(struct history *h, task_id task, const struct naive_solution *want)
{
    LIST(struct grant) grants = task_grants(h->cluster, task);
    CHECK(h, list_count(grants) == list_count(needs_of(h, task)->claims));
    size_t at = 0;
    for (size_t i = 0; !h->packs && i < want->count; i++) {
        at = i && want->picks[i - 1].claim == want->picks[i].claim ? at + 1 : 0;
        LIST(struct allocated_device) got = grants[want->picks[i].claim]->devices->devices;
        CHECK(h, at < list_count(got) && got[at]->id == want->picks[i].device->id);
    }
}

static void check_not_overcommitted(struct history *h)
{
    for (node_id node = 0; node < NODES; node++)
        CHECK(h, !naive_is_overcommitted(h->cluster, pins_of(h), node));
}

/* Returns whether the task was placed. */
static bool place_and_compare(struct history *h, task_id task)
{
    int64_t reasons[NODES];
    struct task_class *class;
    node_id node;
    expect(h, task, reasons);
    must_succeed(choose_node(h->cluster, task, &node));
    if (chance(&h->f.seed, 3))
        cache_clear(&h->cluster->cache);
    must_succeed(task_class_of(h->cluster, task, &class));
    check_filters(h, class, reasons);
    CHECK(h, node == best_by_scorecard(h, class));
    if (node == NO_NODE)
        return false;
    must_succeed(task_assign(h->cluster, task, node));
    check_first_solution(h, task, &h->solutions[node]);
    return true;
}

static void change_something(struct history *h, bool changes_pools)
{
    struct device_fixture *f = &h->f;
    size_t number = draw(&f->seed, CLAIM_NAMES);
    const char *name = device_fixture_claim_name(f, number);
    task_id other = draw(&f->seed, h->cluster->tasks.count);
    if (task_at(h->cluster, other)->group && !task_at(h->cluster, other)->removed &&
        chance(&f->seed, 60))
        must_succeed(task_remove(h->cluster, other));
    if (chance(&f->seed, 20)) {
        h->pins[number] = chance(&f->seed, 50) ? device_claim_find(h->cluster, name, NULL) : NULL;
        must_succeed(device_claim_pin(h->cluster, name, h->pins[number]));
    }
    if (changes_pools && chance(&f->seed, 10))
        device_fixture_put_node(f, draw(&f->seed, NODES), random_pools(f, false));
    if (changes_pools && h->cluster->shared_pools && chance(&f->seed, 5))
        must_succeed(cluster_set_shared_pools(h->cluster, random_pools(f, true)));
}

static void collect(struct history *h)
{
    for (size_t i = 0; i < SPECS; i++)
        atom_mark(h->defs[i].spec);
    cluster_collect(h->cluster);
}

TEST(every_node_gives_the_naive_result_through_changes_and_rollbacks)
{
    static struct history h;
    size_t placed = 0, seeds = seed_count(200);
    for (uint64_t seed = 0; seed < seeds; seed++) {
        bool changes_pools = seed % 2;
        history_open(&h, seed, seed % 3 == 0);
        for (size_t step = 0; step < STEPS; step++) {
            const struct grant *pins[CLAIM_NAMES];
            memcpy(pins, h.pins, sizeof pins);
            struct transaction trial = transaction_begin(h.cluster);
            task_id task = add_any_task(&h);
            if (place_and_compare(&h, task))
                placed++;
            else
                must_succeed(task_remove(h.cluster, task));
            change_something(&h, changes_pools);
            if (transaction_end(h.cluster, trial, chance(&h.f.seed, 20) ? STOW_EBUSY : STOW_OK))
                memcpy(h.pins, pins, sizeof pins);
            if (!changes_pools)
                check_not_overcommitted(&h);
            if (chance(&h.f.seed, 2))
                collect(&h);
        }
        cluster_free(h.cluster);
    }
    assert_true(placed > seeds * STEPS / 5);
}

/* Compares the scores of a task that asks for nothing, and has only the score for fullness. Returns
 * how many nodes are partly used. */
static size_t check_fullness(struct history *h, int64_t weight)
{
    struct atoms *atoms = h->f.atoms;
    struct profile_table table = {
        {{"fullness", &device_fullness_score_plugin, CLAUSE_DEVICE_FULLNESS, .weight = 1}},
        1,
        &kubernetes_eviction};
    struct spec_draft draft = {profile_make(atoms, &table),
                               .clauses[CLAUSE_DEVICE_FULLNESS] =
                                   ATOM(atoms, struct fullness_preference, weight)};
    task_id task;
    struct task_class *class;
    struct scorecard card;
    must_succeed(task_add(h->cluster, &(struct task_def){NULL, spec_make(atoms, &draft)}, &task));
    must_succeed(task_class_of(h->cluster, task, &class));
    must_succeed(scorecard_make(&card, h->cluster, class));
    CHECK(h, card.node_count == NODES && class->score_count == 1);
    node_id best = NO_NODE, chosen;
    double wanted[NODES];
    size_t used = 0;
    for (size_t i = 0; i < NODES; i++) {
        node_id node = card.nodes[i];
        double fullness = naive_fullness(h->cluster, pins_of(h), node);
        wanted[node] = weight > 0 ? (double)weight * fullness : (double)-weight * (100 - fullness);
        CHECK(h, fabs(card.scores[i] - wanted[node]) < 1e-6);
        best = best == NO_NODE || wanted[node] > wanted[best] ? node : best;
        used += fullness > 0;
    }
    must_succeed(choose_node(h->cluster, task, &chosen));
    CHECK(h, wanted[chosen] > wanted[best] - 1e-6);
    scorecard_free(&card);
    must_succeed(task_remove(h->cluster, task));
    return used;
}

TEST(the_score_for_fullness_is_the_naive_one)
{
    static struct history h;
    size_t used = 0;
    for (uint64_t seed = 0; seed < seed_count(60); seed++) {
        history_open(&h, seed, seed % 3 == 0);
        for (size_t step = 0; step < STEPS / 2; step++) {
            task_id task = add_any_task(&h);
            if (!place_and_compare(&h, task))
                must_succeed(task_remove(h.cluster, task));
            change_something(&h, seed % 2);
            used += check_fullness(&h, step % 2 ? 3 : -2);
        }
        cluster_free(h.cluster);
    }
    assert_true(used > seed_count(60));
}

/* Returns whether the task fits on the node once all tasks of a lower priority have left it. */
static bool fits_after_evictions(struct history *h, task_id task, node_id node)
{
    struct transaction trial = transaction_begin(h->cluster);
    EACH_IN (i, &h->cluster->tasks)
        if (h->cluster->tasks.at[i].node == node &&
            task_spec(h->cluster, (task_id)i)->priority < task_spec(h->cluster, task)->priority)
            must_succeed(task_unbind(h->cluster, (task_id)i));
    naive_solve(h->cluster, pins_of(h), needs_of(h, task), node, h->solutions);
    bool fits = !h->solutions->reason && h->cluster->nodes[node].task_count < 8;
    transaction_rollback(h->cluster, trial);
    return fits;
}

TEST(only_a_profile_that_says_so_preempts_for_devices)
{
    static struct history h;
    size_t preemptions = 0;
    for (uint64_t seed = 0; seed < seed_count(100); seed++) {
        history_open(&h, seed, seed % 4);
        for (size_t step = 0; !h.f.has_errors && step < STEPS; step++) {
            struct decision decision = {0};
            task_id task = add_any_task(&h);
            must_succeed(choose_node_or_preempt(h.cluster, task, &decision));
            for (node_id node = 0; decision.node == NO_NODE && node < NODES; node++)
                CHECK(&h, !h.packs || h.f.has_names || !fits_after_evictions(&h, task, node));
            if (decision.node != NO_NODE) {
                naive_solve(h.cluster, NULL, needs_of(&h, task), decision.node, h.solutions);
                CHECK(&h, h.packs || !h.solutions->reason);
                preemptions += h.solutions->reason != REASON_NONE;
                EACH_IN (i, &decision.victims)
                    must_succeed(task_remove(h.cluster, decision.victims.at[i]));
                naive_solve(h.cluster, NULL, needs_of(&h, task), decision.node, h.solutions);
                CHECK(&h, !h.solutions->reason);
                must_succeed(task_assign(h.cluster, task, decision.node));
                check_not_overcommitted(&h);
            }
            decision_free(&decision);
        }
        cluster_free(h.cluster);
    }
    assert_true(preemptions > seed_count(100));
}

static size_t run_gang(struct history *h, struct queue_tree *tree, struct plan *plan)
{
    uint32_t size = 1 + draw(&h->f.seed, 3), bound = 0;
    struct job *job =
        must(job_create(tree, NULL, (struct job_def){&tree->root, .min_members = size}));
    task_id members[3];
    for (uint32_t i = 0; i < size; i++) {
        struct task_def def = h->defs[draw(&h->f.seed, SPECS)];
        def.owner = &job_role(job, NULL)->owner;
        must_succeed(job_track_resources(job, def.spec->requests));
        must_succeed(task_add(h->cluster, &def, &members[i]));
        must_succeed(plan_add(plan, members[i]));
    }
    must_succeed(plan_run(plan));
    for (uint32_t i = 0; i < size; i++)
        bound += task_grants(h->cluster, members[i]) != NULL;
    CHECK(h, bound == 0 || bound == size || plan->evictions.count);
    return plan->evictions.count;
}

TEST(a_gang_gets_all_its_devices_or_none)
{
    static struct history h;
    size_t evictions = 0;
    for (uint64_t seed = 0; seed < seed_count(100); seed++) {
        struct queue_tree tree;
        history_open(&h, seed, seed % 4);
        must_succeed(queue_tree_init(&tree, h.cluster));
        struct plan plan = {&tree};
        for (size_t step = 0; step < STEPS / 2; step++) {
            evictions += run_gang(&h, &tree, &plan);
            plan_reset(&plan);
            pending_clear_all(&tree);
            check_not_overcommitted(&h);
        }
        plan_free(&plan);
        queue_tree_free(&tree);
        cluster_free(h.cluster);
    }
    assert_true(evictions > seed_count(100) / 2);
}

static stow_status place(struct cluster *cluster, task_id task, node_id *node)
{
    stow_status status = choose_node(cluster, task, node);
    return status != STOW_OK || *node == NO_NODE ? status : task_assign(cluster, task, *node);
}

TEST(running_out_of_memory_changes_nothing)
{
    static struct history h;
    size_t failures = 0;
    for (uint64_t seed = 0; seed < seed_count(40); seed++) {
        long live = allocations_live();
        history_open(&h, seed, seed % 2);
        for (size_t step = 0; step < STEPS / 10; step++) {
            task_id task = add_any_task(&h);
            int64_t reasons[NODES];
            node_id node;
            expect(&h, task, reasons);
            for (size_t successes = 0;; successes++) {
                cache_clear(&h.cluster->cache);
                fail_allocation_after(successes);
                stow_status status = place(h.cluster, task, &node);
                bool has_failed = allocation_failed();
                if (status == STOW_OK)
                    break;
                CHECK(&h, has_failed && status == STOW_ENOMEM);
                CHECK(&h, task_at(h.cluster, task)->node == NO_NODE);
                failures++;
            }
            for (node_id other = 0; other < NODES; other++)
                CHECK(&h, node == NO_NODE ? reasons[other] : !reasons[node]);
            if (node != NO_NODE)
                check_first_solution(&h, task, &h.solutions[node]);
        }
        cluster_free(h.cluster);
        CHECK(&h, allocations_live() == live);
    }
    assert_true(failures > seed_count(40));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_node_gives_the_naive_result_through_changes_and_rollbacks),
        cmocka_unit_test(the_score_for_fullness_is_the_naive_one),
        cmocka_unit_test(only_a_profile_that_says_so_preempts_for_devices),
        cmocka_unit_test(a_gang_gets_all_its_devices_or_none),
        cmocka_unit_test(running_out_of_memory_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
