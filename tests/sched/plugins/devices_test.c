/* Tests shared devices and the `pack` score, with random sequences in which tasks arrive, preempt,
 * leave and are rolled back. */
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

struct fixture {
    uint64_t seed;
    struct cluster *cluster;
    struct queue_tree tree;
    int64_t cpu, gpu;
    const struct spec *specs[SIZES];
};

static int64_t resource(struct fixture *f, const char *name)
{
    int64_t number;
    must_succeed(cluster_resource(f->cluster, atom_text(&f->cluster->atoms, name), &number));
    return number;
}

static const struct amount *amounts(struct fixture *f, int64_t cpu, int64_t milli)
{
    return amounts_make(&f->cluster->atoms, (struct amount[]){{f->cpu, cpu}, {f->gpu, milli}}, 2);
}

static const struct label *model(struct atoms *atoms, size_t number)
{
    return label_make(atoms, atom_text(atoms, "model"), atom_format(atoms, "%zu", number % 3));
}

static const void *restricted_to(struct atoms *atoms, size_t number)
{
    matcher nodes = matcher_of(
        atoms, require_value(atoms, model(atoms, number)->key, model(atoms, number)->value));
    return list_of_one(atoms, ATOM(atoms, struct node_constraint, nodes));
}

static void build(struct fixture *f, uint64_t seed, size_t nodes)
{
    *f = (struct fixture){seed, must(cluster_create(kernels_choose(NULL)))};
    struct atoms *atoms = &f->cluster->atoms;
    must_succeed(queue_tree_init(&f->tree, f->cluster));
    f->cpu = resource(f, "cpu");
    f->gpu = resource(f, "gpu");
    const void *settings =
        ATOM(atoms, struct device_settings, list_of_one(atoms, atom_text(atoms, "gpu")), NULL,
             f->cpu, resource(f, "memory"), true);
    struct profile_table table = {
        {{"fit", &resource_fit_plugin},
         {"model", &node_constraint_plugin, CLAUSE_NODE_MATCH},
         {"devices", seed % 3 ? &pack_score_plugin : &device_fit_plugin, .weight = 1,
          .settings = settings},
         {"scarcity", &scarcity_score_plugin, .weight = 1, .settings = settings}},
        4,
        &kubernetes_eviction};
    for (size_t i = 0; i < SIZES; i++) {
        int64_t milli = i % 3 ? 1 + draw(&f->seed, DEVICE_MILLI - 1)
                              : (int64_t)draw(&f->seed, 4) * DEVICE_MILLI;
        f->specs[i] = spec_make(
            atoms, &(struct spec_draft){
                       profile_make(atoms, &table), amounts(f, 1 + draw(&f->seed, 4), milli),
                       .clauses[CLAUSE_NODE_MATCH] = i % 4 == 1 ? restricted_to(atoms, i) : NULL,
                       .priority = draw(&f->seed, 3), .may_preempt = true});
    }
    for (size_t i = 0; i < nodes; i++) {
        const struct amount *capacity =
            amounts(f, 4 + draw(&f->seed, 16), (int64_t)draw(&f->seed, DEVICES + 1) * DEVICE_MILLI);
        must_succeed(node_put(
            f->cluster,
            ATOM(atoms, struct node_def, atom_format(atoms, "n%zu", i),
                 list_of_one(atoms, model(atoms, i)), capacity, NULL,
                 fractional_devices(atoms, (size_t)amounts_value(capacity, f->gpu) / DEVICE_MILLI)),
            NULL));
    }
}

static void tear_down(struct fixture *f)
{
    queue_tree_free(&f->tree);
    cluster_free(f->cluster);
}

/* The reference for the device filter. It adds up each device's usage from the node's tasks, and
 * fails the test if a device is overfilled. */
static bool reference_fits(const struct fixture *f, node_id node, const struct spec *spec)
{
    const struct amount *capacity = f->cluster->nodes[node].def->capacity;
    int64_t used[DEVICES] = {0}, cpu = amounts_value(capacity, f->cpu),
            whole = amounts_value(capacity, f->gpu) / DEVICE_MILLI;
    EACH_TASK_ON (id, f->cluster, node) {
        int64_t milli = task_amount(f->cluster, id, f->gpu), granted = 0;
        cpu -= task_amount(f->cluster, id, f->cpu);
        whole -= milli / DEVICE_MILLI;
        EACH (i, task_grants(f->cluster, id)) {
            const struct allocated_device *share =
                task_grants(f->cluster, id)[i]->devices->devices[0];
            used[*(const size_t *)share->id] += share->consumed[0]->value;
            granted += share->consumed[0]->value;
        }
        assert_int_equal(granted, milli % DEVICE_MILLI);
    }
    int64_t requested = amounts_value(spec->requests, f->gpu);
    bool fits_in_partial = false;
    for (size_t i = 0; i < DEVICES; i++) {
        assert_true(used[i] <= DEVICE_MILLI);
        whole -= used[i] > 0;
        fits_in_partial |= used[i] && used[i] + requested <= DEVICE_MILLI;
    }
    assert_true(whole >= 0 && cpu >= 0);
    LIST(struct node_constraint) constraints = spec_clause(spec, CLAUSE_NODE_MATCH);
    return (!constraints ||
            matcher_matches(constraints[0]->nodes, f->cluster->nodes[node].def->labels)) &&
           cpu >= amounts_value(spec->requests, f->cpu) &&
           (fits_in_partial || whole * DEVICE_MILLI >= requested);
}

static double total_of(const struct scorecard *card, const struct task_class *class, size_t index)
{
    double total = 0;
    for (size_t i = 0; i < class->score_count; i++)
        total += card->scores[i * card->node_count + index];
    return total;
}

/* Returns the best node by scoring every node from scratch, sometimes after clearing the cache. */
static node_id reference_best(struct fixture *f, task_id task)
{
    struct task_class *class;
    struct scorecard card;
    if (chance(&f->seed, 2))
        cache_clear(&f->cluster->cache);
    must_succeed(task_class_of(f->cluster, task, &class));
    must_succeed(scorecard_make(&card, f->cluster, class));
    size_t fitting = 0, best = 0;
    for (node_id node = 0; node < f->cluster->node_count; node++)
        if (reference_fits(f, node, task_spec(f->cluster, task)))
            assert_true(fitting < card.node_count && card.nodes[fitting++] == node);
    assert_int_equal(fitting, card.node_count);
    for (size_t i = 0; class->score_count && i < card.node_count; i++)
        best = total_of(&card, class, i) > total_of(&card, class, best) ? i : best;
    node_id node = card.node_count ? card.nodes[best] : NO_NODE;
    scorecard_free(&card);
    return node;
}

static task_id any_task(struct fixture *f, struct job *job)
{
    struct task_def def = {NULL, f->specs[draw(&f->seed, SIZES)], .replaceable = true};
    task_id id;
    def.owner = job ? &job_role(job, NULL)->owner : NULL;
    if (job)
        must_succeed(job_track_resources(job, def.spec->requests));
    must_succeed(task_add(f->cluster, &def, &id));
    return id;
}

TEST(the_choice_is_the_best_of_the_nodes_that_have_the_devices)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct fixture f;
        build(&f, seed, NODES);
        for (size_t step = 0; step < STEPS; step++) {
            struct transaction trial = transaction_begin(f.cluster);
            task_id id = any_task(&f, NULL), other = draw(&f.seed, f.cluster->tasks.count);
            node_id node;
            if (chance(&f.seed, 3))
                must_succeed(forecast_from_tasks(f.cluster));
            must_succeed(choose_node(f.cluster, id, &node));
            if (node != reference_best(&f, id))
                fail_msg("seed %d, step %zu", (int)seed, step);
            if (node != NO_NODE)
                must_succeed(task_assign(f.cluster, id, node));
            if (task_at(f.cluster, other)->group && chance(&f.seed, 30))
                must_succeed(task_remove(f.cluster, other));
            transaction_end(f.cluster, trial, chance(&f.seed, 10) ? STOW_EBUSY : STOW_OK);
        }
        tear_down(&f);
    }
}

TEST(gangs_that_evict_overfill_no_device)
{
    size_t evictions = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct fixture f;
        build(&f, seed, 5);
        struct plan plan = {&f.tree};
        for (size_t step = 0; step < STEPS / 10; step++) {
            uint32_t size = 1 + draw(&f.seed, 3);
            struct job *job = must(
                job_create(&f.tree, NULL, (struct job_def){&f.tree.root, .min_members = size}));
            for (uint32_t i = 0; i < size; i++)
                must_succeed(plan_add(&plan, any_task(&f, job)));
            must_succeed(plan_run(&plan));
            evictions += plan.evictions.count;
            plan_reset(&plan);
            pending_clear_all(&f.tree);
            for (node_id node = 0; node < f.cluster->node_count; node++)
                reference_fits(&f, node, f.specs[0]);
        }
        plan_free(&plan);
        tear_down(&f);
    }
    assert_true(evictions > SEEDS);
}

TEST(a_remainder_is_worth_what_fits_in_it)
{
    double requested[DEVICE_MILLI] = {[300] = 0.2, [700] = 0.4}, waste[DEVICE_MILLI];
    remainder_waste_compute(requested, waste);
    /* Each 700 needs a device of its own, and every 300 fits beside a 700. The entropy term blurs
     * each price by a few hundredths of a device. */
    assert_float_equal(waste[299], 299, 1e-6);
    assert_float_equal(waste[300], 300, 25);
    assert_float_equal(waste[700], -300, 25);
    requested[300] = 0.7; /* the extra 300s go three to a device */
    remainder_waste_compute(requested, waste);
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
