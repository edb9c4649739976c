/* Preempts on seeded random clusters that are full, across binds, holds, changes of budgets and
 * rollbacks. The node and the victims must be those of the reference implementation, and the tally
 * of a failure must be what real evictions give. Set STOWPLAN_SEEDS to run more clusters. */
#include "../engine/random_cluster.h"
#include "base/util/text.h"
#include "eval/reference/reference.h"
#include "sched/engine/choose.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/transaction.h"
#include "sched/preempt/by_priority.h"
#include "sched/preempt/preempt.h"
#include "sched/preempt/priority_cost.h"
#include "support.h"

enum {
    STEPS = 40,
    EXTRA_RESOURCES = MAX_INDEXED_RESOURCES,
};

struct scenario {
    struct random_cluster rc;
    uint64_t seed;
    size_t step;
    /* Each app has its own priorities, so that some counters have no task that can be evicted.
     * Each spec also has its own budget. */
    bool is_tiered;
    int64_t extra[EXTRA_RESOURCES]; /* more resources than the index has slots for */
};

/* Counts the cases that were reached. Scenarios that missed one of these would prove little. */
static struct {
    size_t by_amounts, by_filters, with_fixed_relative_filter, with_budgets, with_holds, unindexed;
    size_t failed;
} seen;

#define EXPECT(s, condition)                                                                       \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %llu, step %zu: %s", (unsigned long long)(s)->seed, (s)->step,          \
                     #condition);                                                                  \
    } while (0)

/* Returns the amounts, with `value` of each of the extra resources in a set. */
static const struct amount *with_extras(struct scenario *s, const struct amount *amounts,
                                        uint64_t set, int64_t value)
{
    struct amount all[8 + EXTRA_RESOURCES];
    size_t count = amounts_count(amounts);
    memcpy(all, amounts, count * sizeof *all);
    EACH_BIT (i, set)
        all[count++] = (struct amount){s->extra[i], value};
    return amounts_make(&s->rc.cluster->atoms, all, count);
}

static void make_specs(struct scenario *s)
{
    struct random_cluster *rc = &s->rc;
    for (uint32_t i = 0; i < RANDOM_SPECS; i++) {
        struct spec spec = *rc->specs[i];
        spec.priority =
            s->is_tiered ? 2 * (i % RANDOM_APPS) + draw(&rc->seed, 2) : (int64_t)draw(&rc->seed, 8);
        /* At the lowest of these, one more victim lowers the sum of priorities. */
        spec.priority -= s->seed % 7 == 0 ? PRIORITY_OFFSET + 3 : 3;
        if (s->seed % 5 == 0)
            spec.requests = with_extras(s, spec.requests, draw(&rc->seed, 1 << EXTRA_RESOURCES), 1);
        rc->specs[i] = ATOM_OF(&rc->cluster->atoms, struct spec, &spec);
    }
}

static void put_node(struct scenario *s, uint32_t number)
{
    struct node_def def = *random_node(&s->rc, number);
    def.capacity =
        with_extras(s, def.capacity, bits_first(EXTRA_RESOURCES), 2 + draw(&s->rc.seed, 6));
    EXPECT(s, node_put(s->rc.cluster, ATOM_OF(&s->rc.cluster->atoms, struct node_def, &def),
                       NULL) == STOW_OK);
}

static const char *budget_of_spec(struct scenario *s, uint32_t spec)
{
    return atom_format(&s->rc.cluster->atoms, "spec-%u", spec);
}

static task_id new_task(struct scenario *s, uint32_t spec)
{
    struct random_cluster *rc = &s->rc;
    struct atoms *atoms = &rc->cluster->atoms;
    struct task_def def = random_task(rc, spec);
    if (s->is_tiered)
        def.labels = list_of_one(atoms, def.labels[0]);
    if (s->seed % 4 >= 2)
        def.started = draw(&rc->seed, 1000);
    const char *second = random_budget(rc);
    if (def.budgets && s->is_tiered)
        def.budgets = list_of_one(atoms, budget_of_spec(s, spec));
    else if (def.budgets && def.budgets[0] != second && chance(&rc->seed, 10))
        def.budgets = list_join(atoms, def.budgets, list_of_one(atoms, second));
    task_id id;
    EXPECT(s, task_add(rc->cluster, &def, &id) == STOW_OK);
    return id;
}

/* Binds random tasks until the node is nearly out of slots or CPU. */
static void fill_node(struct scenario *s, node_id node)
{
    struct cluster *cluster = s->rc.cluster;
    const struct resource *cpu = cluster->resources.at[s->rc.cpu],
                          *slots = cluster->resources.at[s->rc.slots];
    struct atoms *atoms = &cluster->atoms;
    const struct amount *charges = amounts_make(atoms, &(struct amount){s->rc.cpu, 200}, 1);
    LIST(struct grant) grants = list_of_one(atoms, ATOM(atoms, struct grant, .charges = charges));
    while (slots->used[node] < slots->capacity[node] &&
           cpu->used[node] + 600 < cpu->capacity[node]) {
        task_id id = new_task(s, draw(&s->rc.seed, RANDOM_SPECS));
        EXPECT(s, task_bind(cluster, id, node, chance(&s->rc.seed, 10) ? grants : NULL) == STOW_OK);
    }
}

/* Evicts every candidate of each node in turn, to see why the node would still reject the task. */
static struct preemption_tally tally_by_evicting(struct scenario *s, const struct task_class *class,
                                                 task_id task)
{
    struct cluster *cluster = s->rc.cluster;
    struct preemption_tally tally = {.refusals = must_array(class->filter_count, uint32_t)};
    for (node_id node = 0; node < cluster->node_count; node++) {
        bool could_help;
        EXPECT(s, diagnose_node(cluster, class, task, node, NULL, &could_help) == STOW_OK);
        struct transaction transaction = transaction_begin(cluster);
        uint32_t before = cluster->nodes[node].task_count;
        for (task_id id = cluster->nodes[node].first_task, next; id != NO_TASK; id = next) {
            next = task_at(cluster, id)->on_node.next;
            if (task_spec(cluster, id)->priority < class->spec->priority)
                EXPECT(s, task_unbind(cluster, id) == STOW_OK);
        }
        if (!could_help)
            tally.no_help++;
        else if (cluster->nodes[node].task_count == before)
            tally.no_victims++;
        else
            EXPECT(s, diagnose_node(cluster, class, task, node, tally.refusals, NULL) == STOW_OK);
        transaction_rollback(cluster, transaction);
    }
    return tally;
}

static void check_tally(struct scenario *s, const struct task_class *class, task_id task)
{
    struct preemption_tally found = {.refusals = must_array(class->filter_count, uint32_t)};
    EXPECT(s, preempt_tally(s->rc.cluster, class, task, &found) == STOW_OK);
    struct preemption_tally expected = tally_by_evicting(s, class, task);
    EXPECT(s, found.no_help == expected.no_help && found.no_victims == expected.no_victims);
    EXPECT(s, !memcmp(found.refusals, expected.refusals, class->filter_count * sizeof(uint32_t)));
    free(found.refusals);
    free(expected.refusals);
}

static void count_case(struct scenario *s, const struct task_class *class, task_id task,
                       const struct decision *found)
{
    struct cluster *cluster = s->rc.cluster;
    struct victim_search search = {cluster, class, task};
    struct priority_demand demand;
    EXPECT(s, priority_demand_init(&demand, &search) == STOW_OK);
    bool by_amounts = priority_amounts_decide(&demand, found->node / BLOCK_NODES, BIT(found->node));
    seen.by_amounts += by_amounts;
    seen.by_filters += !by_amounts;
    seen.unindexed += !demand.is_fully_indexed;
    seen.with_holds += cluster->nodes[found->node].hold_count > 0;
    seen.with_budgets += by_amounts && task_at(cluster, found->victims.at[0])->group->budgets;
    seen.with_fixed_relative_filter += by_amounts && class->has_relative_filter;
}

/* Preempts for a pending task, whether or not it fits somewhere, and then binds it or gives it a
 * hold. */
static void preempt_for(struct scenario *s, task_id task)
{
    struct cluster *cluster = s->rc.cluster;
    struct decision found = {0};
    struct task_ids expected;
    struct task_class *class;
    EXPECT(s, preempt_find(cluster, task, &found) == STOW_OK);
    EXPECT(s, found.node == reference_preempt(cluster, task, &expected));
    EXPECT(s, found.victims.count == expected.count);
    EXPECT(s, task_class_of(cluster, task, &class) == STOW_OK);
    if (found.node == NO_NODE) {
        seen.failed++;
        check_tally(s, class, task);
        EXPECT(s, task_remove(cluster, task) == STOW_OK);
    } else {
        count_case(s, class, task, &found);
        EACH_IN (i, &expected) {
            EXPECT(s, found.victims.at[i] == expected.at[i]);
            LIST(char) budgets = task_at(cluster, expected.at[i])->group->budgets;
            EACH (b, budgets)
                must_succeed(budget_set(cluster, budgets[b], budget_left(cluster, budgets[b]) - 1));
            EXPECT(s, task_remove(cluster, expected.at[i]) == STOW_OK);
        }
        must_succeed(chance(&s->rc.seed, 85)
                         ? task_assign(cluster, task, found.node)
                         : task_hold(cluster, task, found.node, cluster->now + 10));
    }
    vec_free(&expected);
    decision_free(&found);
}

static void take_step(struct scenario *s)
{
    struct random_cluster *rc = &s->rc;
    struct cluster *cluster = rc->cluster;
    uint32_t roll = draw(&rc->seed, 100), spec = draw(&rc->seed, RANDOM_SPECS);
    node_id node = draw(&rc->seed, cluster->node_count);
    task_id first = cluster->nodes[node].first_task;
    cluster->now++;
    if (roll < 55) {
        for (uint32_t i = 1 + draw(&rc->seed, 4); i; i--)
            preempt_for(s, new_task(s, spec));
    } else if (roll < 70 && first != NO_TASK) {
        EXPECT(s, task_remove(cluster, first) == STOW_OK);
        fill_node(s, node);
    } else if (roll < 75 && first != NO_TASK) {
        task_set_started(cluster, first, draw(&rc->seed, 2000));
    } else if (roll < 90) {
        const char *budget = s->is_tiered ? budget_of_spec(s, spec) : random_budget(rc);
        EXPECT(s, budget_set(cluster, budget, draw(&rc->seed, 4)) == STOW_OK);
    } else if (roll < 98) {
        EXPECT(s, node_set_disabled(cluster, node, !bits_has(cluster->disabled, node)) == STOW_OK);
    } else {
        put_node(s, node);
    }
}

static void run_scenario(uint64_t seed)
{
    static const uint32_t sizes[] = {5, 20, 140};
    struct scenario s = {
        random_cluster_create(seed, kernels_choose(NULL), sizes[seed % COUNT_OF(sizes)]), seed,
        .is_tiered = seed % 2};
    struct cluster *cluster = s.rc.cluster;
    for (size_t i = 0; i < EXTRA_RESOURCES; i++)
        must_succeed(
            cluster_resource(cluster, atom_format(&cluster->atoms, "extra-%zu", i), &s.extra[i]));
    make_specs(&s);
    for (uint32_t i = 0; i < RANDOM_SPECS; i++)
        must_succeed(budget_set(cluster, budget_of_spec(&s, i), draw(&s.rc.seed, 3)));
    cluster_allow_disabling_nodes(cluster, REASON_CORDONED);
    for (uint32_t i = 0; i < s.rc.node_names; i++) {
        put_node(&s, i);
        fill_node(&s, i);
    }
    while (s.step < STEPS) {
        struct transaction transaction = transaction_begin(cluster);
        for (uint32_t i = 1 + draw(&s.rc.seed, 8); i; i--, s.step++)
            take_step(&s);
        if (chance(&s.rc.seed, 50))
            transaction_commit(cluster);
        else
            transaction_rollback(cluster, transaction);
    }
    cluster_free(cluster);
}

TEST(preemption_agrees_with_the_reference)
{
    uint64_t seeds = long_seed_count(60);
    for (uint64_t seed = 1; seed <= seeds; seed++)
        run_scenario(seed);
    print_message("%zu by amounts (%zu with a fixed relative filter, %zu with budgets), %zu by "
                  "filters (%zu with holds, %zu with unindexed requests), %zu failed\n",
                  seen.by_amounts, seen.with_fixed_relative_filter, seen.with_budgets,
                  seen.by_filters, seen.with_holds, seen.unindexed, seen.failed);
    assert_true(seen.by_amounts > 100 && seen.with_fixed_relative_filter > 20 &&
                seen.with_budgets > 20 && seen.by_filters > 100 && seen.with_holds > 20 &&
                seen.unindexed > 20 && seen.failed > 100);
}

/* Returns a spec that asks only for CPU. */
static const struct spec *plain_spec(struct scenario *s, int64_t priority, int64_t cpu)
{
    struct atoms *atoms = &s->rc.cluster->atoms;
    return spec_make(atoms, &(struct spec_draft){.profile = s->rc.specs[0]->profile,
                                                 .requests = amounts_make(
                                                     atoms, &(struct amount){s->rc.cpu, cpu}, 1),
                                                 .priority = priority,
                                                 .may_preempt = true});
}

enum {
    SMALL_NODES = 130,
    LOW_SPECS = 4, /* the specs before this one run, and the next two preempt */
    SHARED_BUDGETS = 5,
};

static const struct label *label_of(struct atoms *atoms, const char *key, uint32_t value)
{
    return label_make(atoms, atom_text(atoms, key), atom_format(atoms, "%s-%u", key, value));
}

/* Gives a spec a hard spread over the zones, for the tasks of its own app. */
static void add_own_spread(struct scenario *s, uint32_t spec)
{
    struct atoms *atoms = &s->rc.cluster->atoms;
    const struct spec *old = s->rc.specs[spec];
    const struct label *app = label_of(atoms, "app", spec);
    selector own = list_of_one(atoms, require_value(atoms, app->key, app->value));
    struct spec_draft draft = {.profile = old->profile,
                               .requests = old->requests,
                               .priority = old->priority,
                               .may_preempt = true};
    draft.clauses[CLAUSE_HARD_SPREAD] = list_of_one(
        atoms, ATOM(atoms, struct spread_constraint, .counted = own, .self_selector = own,
                    .topology = atom_text(atoms, "zone"), .max_skew = 1, .min_domains = 1));
    s->rc.specs[spec] = spec_make(atoms, &draft);
}

/* Adds a task of an app, which has the same number as its usual spec. */
static task_id add_app_task(struct scenario *s, uint32_t spec, uint32_t app, const char *budget)
{
    struct atoms *atoms = &s->rc.cluster->atoms;
    struct task_def def = {atom_text(atoms, "task"), s->rc.specs[spec],
                           list_of_one(atoms, label_of(atoms, "app", app)),
                           budget ? list_of_one(atoms, budget) : NULL, draw(&s->rc.seed, 500)};
    task_id id;
    must_succeed(task_add(s->rc.cluster, &def, &id));
    return id;
}

static void add_small_node(struct scenario *s, uint32_t number, uint32_t percent_with_budgets)
{
    struct cluster *cluster = s->rc.cluster;
    struct atoms *atoms = &cluster->atoms;
    uint64_t *seed = &s->rc.seed;
    /* In some clusters a zone's nodes lie together, so that a spread forbids whole blocks. */
    uint32_t zone = s->seed % 2 ? number % 3 : number * 3 / SMALL_NODES;
    struct node_def def = {atom_format(atoms, "node-%u", number),
                           list_of_one(atoms, label_of(atoms, "zone", zone)),
                           amounts_make(atoms, &(struct amount){s->rc.cpu, 5}, 1)};
    must_succeed(node_put(cluster, ATOM_OF(atoms, struct node_def, &def), NULL));
    while (cluster->resources.at[s->rc.cpu]->used[number] < 5) {
        uint32_t spec = draw(seed, LOW_SPECS);
        bool has_budget = chance(seed, spec < 2 || s->seed % 3 ? percent_with_budgets : 2);
        const char *budget = has_budget ? budget_of_spec(s, draw(seed, SHARED_BUDGETS)) : NULL;
        must_succeed(task_bind(cluster, add_app_task(s, spec, spec, budget), number, NULL));
    }
}

/* Two workloads that spread their replicas preempt in turns, on several blocks of nodes. So most of
 * what is cached lasts from one replica to the next, and most nodes are only partly indexed. */
TEST(spread_replicas_agree_with_the_reference)
{
    for (uint64_t seed = 1; seed <= 18; seed++) {
        struct scenario s = {random_cluster_create(seed, kernels_choose(NULL), SMALL_NODES), seed};
        struct cluster *cluster = s.rc.cluster;
        uint64_t *random = &s.rc.seed;
        for (uint32_t i = 0; i < LOW_SPECS + 2; i++)
            s.rc.specs[i] = plain_spec(&s, i / 2, 1 + i % 2 + (i >= LOW_SPECS));
        add_own_spread(&s, LOW_SPECS);
        add_own_spread(&s, LOW_SPECS + 1);
        for (uint32_t i = 0; i < SMALL_NODES; i++)
            add_small_node(&s, i, seed % 3 ? 60 : 100);
        for (; s.step < 24; s.step++) {
            uint32_t spec = LOW_SPECS + draw(random, 2);
            for (uint32_t i = 0; seed % 3 && i < SHARED_BUDGETS; i++)
                must_succeed(budget_set(cluster, budget_of_spec(&s, i), 1));
            if (s.step == 2 || s.step == 8) /* a search then starts with some zones forbidden */
                cache_clear(&cluster->cache);
            /* After this, the spread counts a task that can be evicted. */
            if (s.step >= 16)
                must_succeed(task_bind(cluster, add_app_task(&s, 0, spec, NULL),
                                       draw(random, SMALL_NODES), NULL));
            preempt_for(&s, add_app_task(&s, spec, spec, NULL));
        }
        cluster_free(cluster);
    }
}

/* Hundreds of tasks on one node take the passes of the sorts that few tasks skip. With overlapping
 * budgets, the dry run does not use the index. */
TEST(a_crowded_node_agrees_with_the_reference)
{
    for (uint64_t seed = 1; seed <= 2; seed++) {
        struct scenario s = {random_cluster_create(seed, kernels_choose(NULL), 1), seed,
                             .is_tiered = seed % 2};
        struct cluster *cluster = s.rc.cluster;
        struct node_def def = {atom_text(&cluster->atoms, "node")};
        def.capacity = amounts_make(&cluster->atoms, &(struct amount){s.rc.cpu, 1200}, 1);
        must_succeed(node_put(cluster, ATOM_OF(&cluster->atoms, struct node_def, &def), NULL));
        for (uint32_t i = 0; i < RANDOM_SPECS; i++)
            s.rc.specs[i] = plain_spec(&s, i, i < RANDOM_SPECS - 1 ? 1 + i % 3 : 150);
        while (cluster->resources.at[s.rc.cpu]->used[0] < 1200) {
            task_id id = new_task(&s, draw(&s.rc.seed, RANDOM_SPECS - 1));
            task_set_started(cluster, id, draw(&s.rc.seed, 100));
            must_succeed(task_bind(cluster, id, 0, NULL));
        }
        for (; s.step < 5; s.step++)
            preempt_for(&s, new_task(&s, RANDOM_SPECS - 1));
        cluster_free(cluster);
    }
}

/* The node is first rejected for its resources, which evictions can change, and only then for the
 * task's volume. */
TEST(no_victim_is_chosen_where_a_later_filter_rejects_the_node)
{
    struct scenario s = {random_cluster_create(1, kernels_choose(NULL), 1), 1};
    struct cluster *cluster = s.rc.cluster;
    struct atoms *atoms = &cluster->atoms;
    struct node_def def = {atom_text(atoms, "node")};
    def.capacity = amounts_make(atoms, &(struct amount){s.rc.cpu, 1000}, 1);
    must_succeed(node_put(cluster, ATOM_OF(atoms, struct node_def, &def), NULL));
    s.rc.specs[0] = plain_spec(&s, 0, 1000);
    must_succeed(task_bind(cluster, new_task(&s, 0), 0, NULL));

    struct spec_draft draft = {.profile = s.rc.specs[0]->profile,
                               .requests = s.rc.specs[0]->requests,
                               .priority = 1,
                               .may_preempt = true};
    matcher elsewhere =
        matcher_of(atoms, require_value(atoms, atom_text(atoms, "zone"), atom_text(atoms, "far")));
    draft.clauses[CLAUSE_VOLUME_AFFINITY] = list_of_one(
        atoms, ATOM(atoms, struct node_constraint, elsewhere, NULL, REASON_VOLUME_AFFINITY));
    s.rc.specs[1] = spec_make(atoms, &draft);
    task_id task = new_task(&s, 1);
    struct decision decision = {0};
    must_succeed(preempt_find(cluster, task, &decision));
    assert_int_equal(decision.node, NO_NODE);

    struct task_class *class;
    must_succeed(task_class_of(cluster, task, &class));
    struct victim_search search = {cluster, class, task};
    enum victim_outcome outcome;
    must_succeed(victims_find(&search, 0, &outcome));
    assert_int_equal(outcome, VICTIMS_NOT_ENOUGH);
    victim_search_free(&search);
    cluster_free(cluster);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(preemption_agrees_with_the_reference),
        cmocka_unit_test(spread_replicas_agree_with_the_reference),
        cmocka_unit_test(a_crowded_node_agrees_with_the_reference),
        cmocka_unit_test(no_victim_is_chosen_where_a_later_filter_rejects_the_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
