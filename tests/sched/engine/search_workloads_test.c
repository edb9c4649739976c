/* Tests the search on clusters like real ones: pools in zones, with and without GPUs, and workloads
 * that spread their own tasks. Small pools fill up, so that the number of feasible nodes often
 * decides the winner. Every choice is compared with a full scan, and some with the reference
 * implementation. */
#include "base/util/text.h"
#include "eval/reference/reference.h"
#include "random_cluster.h"
#include "sched/engine/choose.h"
#include "sched/engine/search.h"
#include "support.h"

enum {
    POOLS = 3,
    GPU_POOL = 2,
    WORKLOADS = 12,
};

struct world {
    struct cluster *cluster;
    struct atoms *atoms;
    uint64_t seed;
    int64_t cpu, memory, slots, gpu, scored_cpu;
    const struct profile *profile;
    struct task_def workloads[WORKLOADS];
    uint32_t workloads_made;
    bool scores_less; /* some workloads are scored by less CPU than they request */
};

static size_t choices, searches;

static const struct label *numbered(struct world *w, const char *key, uint32_t number)
{
    return label_make(w->atoms, atom_text(w->atoms, key), atom_format(w->atoms, "%u", number));
}

static selector with_label(struct world *w, const struct label *label)
{
    return list_of_one(w->atoms, require_value(w->atoms, label->key, label->value));
}

static void add_node(struct world *w, uint32_t number)
{
    struct atoms *atoms = w->atoms;
    uint32_t pool = chance(&w->seed, 70) ? 0 : 1 + draw(&w->seed, POOLS - 1);
    struct node_def def = {.name = atom_format(atoms, "node-%u", number)};
    const void *soft = list_of_one(atoms, ATOM(atoms, struct taint, def.name, .soft = true));
    size_t begin = list_begin(atoms);
    list_add(atoms, label_make(atoms, atom_private(atoms, KEY_NAME), def.name));
    list_add(atoms, numbered(w, "pool", pool));
    if (chance(&w->seed, 99))
        list_add(atoms, numbered(w, "zone", draw(&w->seed, 3)));
    if (pool == 1 && chance(&w->seed, 30))
        list_add(atoms, label_make(atoms, atom_private(atoms, KEY_TAINTS), soft));
    def.labels = list_end(atoms, begin);
    if (chance(&w->seed, 30))
        def.images =
            list_of_one(atoms, ATOM(atoms, struct image, atom_text(atoms, "base"), 300 << 20));
    int64_t cpus = INT64_C(4) << draw(&w->seed, 3);
    struct amount capacity[] = {{w->cpu, 1000 * cpus},
                                {w->memory, cpus << 32},
                                {w->slots, 8},
                                {w->gpu, pool == GPU_POOL ? 4 : 0}};
    def.capacity = amounts_make(atoms, capacity, COUNT_OF(capacity));
    must_succeed(node_put(w->cluster, ATOM_OF(atoms, struct node_def, &def), NULL));
}

static const struct spread_constraint *spread(struct world *w, selector own, bool by_host,
                                              int64_t max_skew, bool is_soft)
{
    return ATOM(w->atoms, struct spread_constraint, .counted = own, .self_selector = own,
                .topology =
                    by_host ? atom_private(w->atoms, KEY_NAME) : atom_text(w->atoms, "zone"),
                .max_skew = max_skew, .min_domains = 1, .by_node = by_host && is_soft);
}

static void add_rules(struct world *w, selector own, struct spec_draft *draft)
{
    struct atoms *atoms = w->atoms;
    uint64_t *seed = &w->seed;
    const void *soft[] = {spread(w, own, true, 3, true), spread(w, own, false, 5, true)};
    if (chance(seed, 85))
        draft->clauses[CLAUSE_SOFT_SPREAD] =
            ATOM(atoms, struct soft_spread, atom_array(atoms, soft, chance(seed, 80) ? 2 : 1));
    if (chance(seed, 20))
        draft->clauses[CLAUSE_HARD_SPREAD] =
            list_of_one(atoms, spread(w, own, chance(seed, 30), 2, false));
    if (chance(seed, 30)) {
        struct affinity_term term = {own, atom_private(atoms, KEY_NAME), TERM_PREFERRED,
                                     chance(seed, 70) ? -100 : 10};
        if (chance(seed, 30))
            term = (struct affinity_term){own, term.topology, TERM_REQUIRED_ANTI_AFFINITY, 1};
        draft->terms = list_of_one(atoms, ATOM_OF(atoms, struct affinity_term, &term));
    }
    if (chance(seed, 15))
        draft->clauses[CLAUSE_PREFERENCES] = list_of_one(
            atoms, ATOM(atoms, struct preference, with_label(w, numbered(w, "zone", 1)), 10));
    if (chance(seed, 25)) {
        /* This rejects nodes that have tasks of other workloads, which the index cannot count. */
        selector other = with_label(w, numbered(w, "port", 1));
        draft->clauses[CLAUSE_PORTS] =
            list_of_one(atoms, ATOM(atoms, struct task_conflict, other,
                                    atom_private(atoms, KEY_NAME), REASON_PORT));
    }
    if (chance(seed, 25))
        draft->clauses[CLAUSE_IMAGES] = list_of_one(atoms, atom_text(atoms, "base"));
}

static struct task_def make_workload(struct world *w)
{
    struct atoms *atoms = w->atoms;
    uint64_t *seed = &w->seed;
    const struct label *app = numbered(w, "app", w->workloads_made++);
    uint32_t pool = draw(seed, POOLS + 1);
    int64_t cpu = INT64_C(250) * draw(seed, 12), memory = (int64_t)(1 + draw(seed, 40)) << 28;
    struct amount requests[] = {{w->cpu, cpu},
                                {w->memory, memory},
                                {w->slots, 1},
                                {w->gpu, pool >= GPU_POOL && chance(seed, 30)}};
    int64_t scored_cpu = !cpu ? 100 : w->scores_less && chance(seed, 30) ? cpu / 2 : cpu;
    struct amount scored[] = {{w->memory, memory}, {w->scored_cpu, scored_cpu}};
    struct spec_draft draft = {w->profile, amounts_make(atoms, requests, COUNT_OF(requests)),
                               .charges = amounts_make(atoms, &scored[1], 1)};
    draft.clauses[CLAUSE_SCORED_REQUESTS] = amounts_make(atoms, scored, COUNT_OF(scored));
    draft.clauses[CLAUSE_BALANCE_CHANGE] = *seed >> 20 & 1 ? atom_text(atoms, "") : NULL;
    if (pool < POOLS)
        draft.clauses[CLAUSE_NODE_MATCH] =
            list_of_one(atoms, ATOM(atoms, struct node_constraint,
                                    list_of_one(atoms, with_label(w, numbered(w, "pool", pool))),
                                    NULL, REASON_NODE_MATCH));
    if (chance(seed, 15))
        draft.extra_labels = list_of_one(atoms, numbered(w, "port", 1));
    add_rules(w, with_label(w, app), &draft);
    return (struct task_def){app->value, spec_make(atoms, &draft), list_of_one(atoms, app)};
}

/* As in Kubernetes, NodeResourcesFit scores a task that requests no CPU as if it requested some. */
static const struct profile *make_profile(struct world *w, bool scores_gpus)
{
    struct atoms *atoms = w->atoms;
    struct profile_table table;
    must_succeed(kubernetes_profile(w->cluster, &table));
    const void *resources[] = {ATOM(atoms, struct scored_resource, w->cpu, w->scored_cpu, 1),
                               ATOM(atoms, struct scored_resource, w->memory, w->memory, 1),
                               ATOM(atoms, struct scored_resource, w->gpu, w->gpu, 2)};
    struct profile_row *row = profile_row_of(&table, &allocation_score_plugin);
    row->clause = CLAUSE_SCORED_REQUESTS;
    row->settings =
        ATOM(atoms, struct allocation_settings, atom_array(atoms, resources, scores_gpus ? 3 : 2),
             .strategy = LEAST_ALLOCATED);
    const void *balanced[] = {ATOM(atoms, struct scored_resource, w->gpu, w->gpu, 1),
                              ATOM(atoms, struct scored_resource, w->cpu, w->cpu, 1), resources[1]};
    if (scores_gpus && chance(&w->seed, 60))
        profile_row_of(&table, &balanced_allocation_score_plugin)->settings = ATOM(
            atoms, struct allocation_settings, atom_array(atoms, balanced, 2 + draw(&w->seed, 2)));
    return profile_make(atoms, &table);
}

static bool place(struct world *w, const struct task_def *def)
{
    struct cluster *cluster = w->cluster;
    struct task_class *class;
    task_id id;
    node_id found, scanned;
    must_succeed(task_add(cluster, def, &id));
    must_succeed(task_class_of(cluster, id, &class));
    if (cluster->holders.count || !search_best(cluster, class, &found))
        must_succeed(choose_node(cluster, id, &found));
    else
        searches++;
    choices++;
    cluster->cache.search_thresholds.min_nodes = UINT32_MAX;
    class->was_used = false;
    must_succeed(choose_node(cluster, id, &scanned));
    cluster->cache.search_thresholds.min_nodes = 0;
    assert_int_equal(found, scanned);
    if (!draw(&w->seed, 200))
        assert_int_equal(found, reference_choose(cluster, id));
    if (found != NO_NODE && !draw(&w->seed, 300))
        must_succeed(task_hold(cluster, id, found, NEVER));
    else
        must_succeed(found == NO_NODE ? task_remove(cluster, id) : task_assign(cluster, id, found));
    return found != NO_NODE;
}

/* Ends some tasks and all holds, and disables or enables some nodes. */
static void disturb(struct world *w, uint32_t percent)
{
    struct cluster *cluster = w->cluster;
    while (cluster->holders.count)
        must_succeed(task_remove(cluster, cluster->holders.at[0]));
    EACH_IN (id, &cluster->tasks)
        if (cluster->tasks.at[id].group && chance(&w->seed, percent))
            must_succeed(task_remove(cluster, (task_id)id));
    for (uint32_t left = percent; left; left--)
        must_succeed(
            node_set_disabled(cluster, draw(&w->seed, cluster->node_count), chance(&w->seed, 30)));
}

static void run(uint64_t seed)
{
    struct world w = {must(cluster_create(kernels_available(seed % 2) ? kernels_available(seed % 2)
                                                                      : kernels_choose(NULL)))};
    w.atoms = &w.cluster->atoms;
    w.seed = seed * 7919 + 1;
    w.cluster->cache.search_thresholds =
        (struct search_thresholds){.max_cost_in_scans = UINT32_MAX};
    cluster_allow_disabling_nodes(w.cluster, REASON_CORDONED);
    const char *const names[] = {"cpu", "memory", "pods", "gpu", "scored cpu"};
    int64_t *const numbers[] = {&w.cpu, &w.memory, &w.slots, &w.gpu, &w.scored_cpu};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        must_succeed(cluster_resource(w.cluster, atom_text(w.atoms, names[i]), numbers[i]));
    w.scores_less = seed % 5 == 0;
    w.profile = make_profile(&w, seed % 3 == 0);
    uint32_t nodes = seed % 8 ? 300 : 6000;
    for (uint32_t i = 0; i < nodes; i++)
        add_node(&w, i);
    for (size_t i = 0; i < WORKLOADS; i++)
        w.workloads[i] = make_workload(&w);
    for (int step = 0; step < 200; step++) {
        struct task_def *workload = &w.workloads[draw(&w.seed, WORKLOADS)];
        if (chance(&w.seed, 30))
            *workload = make_workload(&w);
        for (uint32_t left = chance(&w.seed, 20) ? 80 : 4; left && place(&w, workload); left--)
            if (chance(&w.seed, 3))
                disturb(&w, chance(&w.seed, 10) ? 20 : 1);
    }
    cluster_free(w.cluster);
}

TEST(a_search_serves_spreading_preferences_and_pools)
{
    uint64_t seeds = seed_count(24);
    for (uint64_t seed = 1; seed <= seeds; seed++)
        run(seed);
    print_message("%zu of %zu choices were searches\n", searches, choices);
    assert_true(2 * searches > choices);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_search_serves_spreading_preferences_and_pools)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
