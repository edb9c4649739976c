/* Shared devices and `pack`, in random histories of tasks that come, evict, go and are rolled back.
 */
#include "base/util/text.h"
#include "sched/engine/choose.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/forecast.h"
#include "sched/engine/transaction.h"
#include "sched/plugins/profiles.h"
#include "sched/plugins/remainder_waste.h"
#include "sched/queue/pending.h"
#include "sched/queue/plan.h"
#include "support.h"

enum {
    SEEDS = 12,
    STEPS = 500,
    NODES = 70,
    DEVICES = 4,
    SIZES = 9
};

struct world {
    uint64_t seed;
    struct cluster *cluster;
    struct queue_tree share;
    struct amount columns[DEVICES];
    int64_t cpu, gpu;
    const struct spec *specs[SIZES];
};

static int64_t resource(struct world *w, const char *name)
{
    int64_t number;
    must_succeed(cluster_resource(w->cluster, atom_text(&w->cluster->atoms, name), &number));
    return number;
}

static const struct amount *amounts(struct world *w, int64_t cpu, int64_t milli)
{
    return amounts_make(&w->cluster->atoms, (struct amount[]){{w->cpu, cpu}, {w->gpu, milli}}, 2);
}

static const struct label *model(struct atoms *atoms, size_t number)
{
    return label_make(atoms, atom_text(atoms, "model"), atom_format(atoms, "%zu", number % 3));
}

static const void *bound_to(struct atoms *atoms, size_t number)
{
    matcher nodes = matcher_of(
        atoms, require_value(atoms, model(atoms, number)->key, model(atoms, number)->value));
    return list_of_one(atoms, ATOM(atoms, struct node_constraint, nodes));
}

static void build(struct world *w, uint64_t seed, size_t nodes)
{
    *w = (struct world){seed, must(cluster_create(kernels_choose(NULL)))};
    struct atoms *atoms = &w->cluster->atoms;
    must_succeed(queue_tree_init(&w->share, w->cluster));
    w->cpu = resource(w, "cpu");
    w->gpu = resource(w, "gpu");
    for (size_t i = 0; i < DEVICES; i++)
        w->columns[i] = (struct amount){resource(w, atom_format(atoms, "device %zu", i))};
    const void *settings =
        ATOM(atoms, struct device_settings, list_of_one(atoms, atom_text(atoms, "gpu")),
             amounts_make(atoms, w->columns, DEVICES), w->cpu, resource(w, "memory"));
    struct profile_table table = {
        {{"fit", &resource_fit_plugin},
         {"model", &node_constraint_plugin, CLAUSE_NODE_MATCH},
         {"devices", seed % 3 ? &pack_score_plugin : &device_fit_plugin, .weight = 1,
          .settings = settings},
         {"scarcity", &scarcity_score_plugin, .weight = 1, .settings = settings}},
        4,
        &kubernetes_eviction};
    for (size_t i = 0; i < SIZES; i++) {
        int64_t milli = i % 3 ? 1 + draw(&w->seed, DEVICE_MILLI - 1)
                              : (int64_t)draw(&w->seed, 4) * DEVICE_MILLI;
        w->specs[i] = spec_make(
            atoms, &(struct spec_draft){
                       profile_make(atoms, &table), amounts(w, 1 + draw(&w->seed, 4), milli),
                       .clauses[CLAUSE_NODE_MATCH] = i % 4 == 1 ? bound_to(atoms, i) : NULL,
                       .priority = draw(&w->seed, 3), .may_preempt = true});
    }
    for (size_t i = 0; i < nodes; i++) {
        const struct amount *capacity =
            amounts(w, 4 + draw(&w->seed, 16), (int64_t)draw(&w->seed, DEVICES + 1) * DEVICE_MILLI);
        must_succeed(node_put(w->cluster,
                              ATOM(atoms, struct node_def, atom_format(atoms, "n%zu", i),
                                   list_of_one(atoms, model(atoms, i)), capacity),
                              NULL));
    }
}

static void tear_down(struct world *w)
{
    queue_tree_free(&w->share);
    cluster_free(w->cluster);
}

/* The twin: it adds up each device from the tasks there, and fails if one is overfilled. */
static bool fits_by_hand(const struct world *w, node_id node, const struct spec *spec)
{
    const struct amount *capacity = w->cluster->nodes[node].def->capacity;
    int64_t used[DEVICES] = {0}, cpu = amounts_value(capacity, w->cpu),
            whole = amounts_value(capacity, w->gpu) / DEVICE_MILLI;
    EACH_TASK_ON (id, w->cluster, node) {
        int64_t milli = task_amount(w->cluster, id, w->gpu), granted = 0;
        cpu -= task_amount(w->cluster, id, w->cpu);
        whole -= milli / DEVICE_MILLI;
        for (size_t i = 0; i < DEVICES; i++) {
            used[i] += task_amount(w->cluster, id, w->columns[i].resource);
            granted += task_amount(w->cluster, id, w->columns[i].resource);
        }
        assert_int_equal(granted, milli % DEVICE_MILLI);
    }
    int64_t asked = amounts_value(spec->requests, w->gpu);
    bool shares = false;
    for (size_t i = 0; i < DEVICES; i++) {
        assert_true(used[i] <= DEVICE_MILLI);
        whole -= used[i] > 0;
        shares |= used[i] && used[i] + asked <= DEVICE_MILLI;
    }
    assert_true(whole >= 0 && cpu >= 0);
    LIST(struct node_constraint) bound = spec_clause(spec, CLAUSE_NODE_MATCH);
    return (!bound || matcher_matches(bound[0]->nodes, w->cluster->nodes[node].def->labels)) &&
           cpu >= amounts_value(spec->requests, w->cpu) &&
           (shares || whole * DEVICE_MILLI >= asked);
}

static double total_of(const struct scorecard *card, const struct task_class *class, size_t index)
{
    double total = 0;
    for (size_t i = 0; i < class->score_count; i++)
        total += card->scores[i * card->node_count + index];
    return total;
}

/* Every node is scored afresh, with no ranking, and now and then with no cache. */
static node_id best_by_hand(struct world *w, task_id task)
{
    struct task_class *class;
    struct scorecard card;
    if (chance(&w->seed, 2))
        cache_clear(&w->cluster->cache);
    must_succeed(task_class_of(w->cluster, task, &class));
    must_succeed(scorecard_make(&card, w->cluster, class));
    size_t fitting = 0, best = 0;
    for (node_id node = 0; node < w->cluster->node_count; node++)
        if (fits_by_hand(w, node, task_spec(w->cluster, task)))
            assert_true(fitting < card.node_count && card.nodes[fitting++] == node);
    assert_int_equal(fitting, card.node_count);
    for (size_t i = 0; class->score_count && i < card.node_count; i++)
        best = total_of(&card, class, i) > total_of(&card, class, best) ? i : best;
    node_id node = card.node_count ? card.nodes[best] : NO_NODE;
    scorecard_free(&card);
    return node;
}

static task_id any_task(struct world *w, struct job *job)
{
    struct task_def def = {NULL, w->specs[draw(&w->seed, SIZES)], .replaceable = true};
    task_id id;
    def.owner = job ? &job_role(job, NULL)->owner : NULL;
    if (job)
        must_succeed(job_track_resources(job, def.spec->requests));
    must_succeed(task_add(w->cluster, &def, &id));
    return id;
}

TEST(the_choice_is_the_best_of_the_nodes_that_have_the_devices)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct world w;
        build(&w, seed, NODES);
        for (size_t step = 0; step < STEPS; step++) {
            struct transaction trial = transaction_begin(w.cluster);
            task_id id = any_task(&w, NULL), other = draw(&w.seed, w.cluster->tasks.count);
            node_id node;
            if (chance(&w.seed, 3))
                must_succeed(forecast_from_tasks(w.cluster));
            must_succeed(choose_node(w.cluster, id, &node));
            if (node != best_by_hand(&w, id))
                fail_msg("seed %d, step %zu", (int)seed, step);
            if (node != NO_NODE)
                must_succeed(task_assign(w.cluster, id, node));
            if (task_at(w.cluster, other)->group && chance(&w.seed, 30))
                must_succeed(task_remove(w.cluster, other));
            transaction_end(w.cluster, trial, chance(&w.seed, 10) ? STOW_EBUSY : STOW_OK);
        }
        tear_down(&w);
    }
}

TEST(gangs_that_evict_overfill_no_device)
{
    size_t evictions = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct world w;
        build(&w, seed, 5);
        struct plan plan = {&w.share};
        for (size_t step = 0; step < STEPS / 10; step++) {
            uint32_t size = 1 + draw(&w.seed, 3);
            struct job *job = must(
                job_create(&w.share, NULL, (struct job_def){&w.share.root, .min_members = size}));
            for (uint32_t i = 0; i < size; i++)
                must_succeed(plan_add(&plan, any_task(&w, job)));
            must_succeed(plan_run(&plan));
            evictions += plan.evictions.count;
            plan_reset(&plan);
            pending_clear_all(&w.share);
            for (node_id node = 0; node < w.cluster->node_count; node++)
                fits_by_hand(&w, node, w.specs[0]);
        }
        plan_free(&plan);
        tear_down(&w);
    }
    assert_true(evictions > SEEDS);
}

TEST(a_remainder_is_worth_what_fits_in_it)
{
    double asked[DEVICE_MILLI] = {[300] = 0.2, [700] = 0.4}, waste[DEVICE_MILLI];
    remainder_waste_compute(asked, waste);
    /* The entropy blurs each price by a few hundredths.
     * Each 700 needs a device of its own, and there is a place beside one for every 300. */
    assert_float_equal(waste[299], 299, 1e-6);
    assert_float_equal(waste[300], 300, 25);
    assert_float_equal(waste[700], -300, 25);
    asked[300] = 0.7; /* those left over go three to a device */
    remainder_waste_compute(asked, waste);
    assert_float_equal(waste[300], 300 - 333, 25);
    assert_float_equal(waste[700], 700 - 667, 25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_choice_is_the_best_of_the_nodes_that_have_the_devices),
        cmocka_unit_test(gangs_that_evict_overfill_no_device),
        cmocka_unit_test(a_remainder_is_worth_what_fits_in_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
