/* Compares the shortcuts of `drain` and `lose` with the obvious way: every case and every order
 * simulated in full, one after another, with a new pod for each replacement. */
#include "base/core/bits.h"
#include "base/core/mix.h"
#include "kube/whatif/simulation.h"
#include "random_dump.h"
#include "support.h"
#include "whatif/questions/drain_plan.h"
#include "whatif/questions/drainer.h"
#include "whatif/questions/removal_each.h"
#include "whatif/questions/removal_order.h"
#include "whatif/questions/removal_proof.h"
#include "whatif/questions/stranded.h"

enum {
    LARGE = 160 /* enough nodes for drain_large.h */
};

static void (*place_replacements)(struct simulation *sim, bool may_stop, struct outcome *out);

static void place_to_the_end(struct simulation *sim, bool may_stop, struct outcome *out)
{
    (void)may_stop;
    place_replacements(sim, false, out);
}

static void (*displace)(struct simulation *sim, task_id task, enum removal_mode how);

/* Displaces a task without reusing anything that was made for another. */
static void displace_afresh(struct simulation *sim, task_id task, enum removal_mode how)
{
    struct run_state *state = &kube_sim_of(sim)->run.state;
    map_free(&state->next_pods);
    while (state->kept_groups.count)
        replica_group_leave(&sim->cluster->groups,
                            state->kept_groups.at[--state->kept_groups.count]);
    displace(sim, task, how);
}

/* Makes the simulation copy and translate every pod that it replaces, finish every attempt, and
 * repeat it from the start. */
static void take_no_shortcuts(struct simulation *sim)
{
    static struct simulation_ops ops;
    static struct removal_ops removal;
    removal = *sim->ops->removal;
    removal.renew = NULL;
    removal.schedules_by_priority = NULL;
    place_replacements = removal.place_replacements;
    removal.place_replacements = place_to_the_end;
    displace = removal.displace;
    removal.displace = displace_afresh;
    ops = *sim->ops;
    ops.removal = &removal;
    sim->ops = &ops;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = mix(hash, (unsigned char)*text);
    return mix(hash, 0);
}

static uint64_t hash_outcome(struct simulation *sim, const struct outcome *outcome)
{
    uint64_t hash = mix(outcome->departures, outcome->node_limited);
    EACH_OF (const task_id, task, outcome->placed.at, outcome->placed.count)
        hash = mix(mix_text(hash, sim->ops->task_name(sim, *task)),
                   task_at(sim->cluster, *task)->node);
    EACH_IN (i, &outcome->unplaced)
        hash = mix_text(hash, outcome->unplaced.at[i].task);
    return hash;
}

/* Drains random nodes in each order, and returns a hash of all the results. */
static uint64_t hash_drains(uint64_t seed, bool renews, size_t *victims)
{
    struct random_dump dump;
    random_dump_open(&dump, seed, 40, 60 + 5 * (uint32_t)(seed % 6));
    struct simulation *sim = dump.sim;
    struct drainer d = {sim};
    uint64_t hash = 0;
    if (!renews)
        take_no_shortcuts(sim);
    drainer_begin(&d, 0, 0);
    for (size_t i = 0; i < 45; i++) {
        struct node_list nodes = {0};
        EACH_NODE (node, sim->cluster) {
            if (chance(&seed, 15))
                must_push(&nodes, node);
        }
        struct trial trial = trial_begin(sim);
        struct removal_counts counts =
            removal_count_failures(sim, &nodes, DRAINED, i % (1 + MIN_RERUNS), &d.outcome);
        hash =
            mix(mix(hash, hash_outcome(sim, &d.outcome)),
                4 * counts.failures + 2 * (size_t)counts.is_contended + counts.is_always_blocked);
        *victims += d.outcome.departures;
        trial_undo(sim, trial);
        vec_free(&nodes);
    }
    outcome_free(&d.outcome);
    random_dump_close(&dump);
    return hash;
}

TEST(renewing_a_task_equals_replacing_its_pod)
{
    size_t victims = 0;
    for (uint64_t seed = 0; seed < 12; seed++)
        if (hash_drains(seed, true, &victims) != hash_drains(seed, false, &victims))
            fail_msg("seed %d", (int)seed);
    assert_true(victims > 100);
}

/* Returns how many nodes the plan drains, after making it from the start in each order. */
static size_t check_plan(uint64_t seed, uint32_t fill, bool as_waves)
{
    struct random_dump dump;
    random_dump_open(&dump, seed, LARGE, fill);
    struct simulation *sim = dump.sim;
    struct node_list all = {0};
    assert_int_equal(nodes_select(sim, NULL, 0, NULL, &all, NULL), STOW_OK);
    assert_int_equal(rerun_count(sim, nodes_count_tasks(sim->cluster, &all), RERUNS_FOR_SEARCH),
                     MIN_RERUNS);
    struct drain_plan plan = drain_plan_search(sim, &all, as_waves, NULL);
    for (size_t order = 0; order <= MIN_RERUNS; order++) {
        struct drainer d = {sim, as_waves, order, .is_exact = !order};
        struct trial trial = trial_begin(sim);
        drainer_begin(&d, order, 0);
        EACH_IN (i, &plan.batches)
            if (!drainer_drain_and_restore(&d, &plan.batches.at[i].nodes))
                fail_msg("seed %d: batch %zu fails in order %zu", (int)seed, i, order);
        run_undo(sim, trial);
        outcome_free(&d.outcome);
    }
    size_t drained = 0;
    EACH_IN (i, &plan.batches)
        drained += plan.batches.at[i].nodes.count;
    assert_true(!as_waves || drained + plan.left_out.count == all.count);
    drain_plan_free(&plan);
    vec_free(&all);
    random_dump_close(&dump);
    return drained;
}

TEST(large_plans_work_in_every_order)
{
    for (uint64_t seed = 0; seed < 2; seed++) {
        assert_true(check_plan(seed, 65 + 10 * (uint32_t)seed, true) > LARGE * 3 / 4);
        assert_true(check_plan(seed, 55, false) > LARGE / 5);
    }
}

/* Returns the groups that fail after some run, by simulating each of them after each. */
static uint64_t *find_failures(struct simulation *sim, const struct node_group_list *groups,
                               enum removal_mode how)
{
    uint64_t *failed = must_array(groups->count / 64 + 1, uint64_t);
    struct outcome outcome = {0};
    for (size_t rerun = 0; rerun <= MIN_RERUNS; rerun++) {
        struct trial run = trial_begin(sim);
        run_in_order(sim, rerun, &outcome);
        uint64_t *tried = removal_groups_to_check(sim->cluster, &outcome, groups);
        sim->ops->removal->prepare(sim, how);
        EACH_IN (i, groups) {
            struct trial trial = trial_begin(sim);
            struct removal_counts counts =
                bits_has(tried, i)
                    ? removal_count_failures(sim, &groups->at[i].nodes, how, rerun, &outcome)
                    : (struct removal_counts){0};
            if (counts.failures || counts.lost)
                bits_add(failed, i);
            removal_undo_case(sim, trial);
        }
        run_undo(sim, run);
        free(tried);
    }
    outcome_free(&outcome);
    return failed;
}

static uint64_t hash_result(const struct removal_result *result)
{
    const struct plan_view *view = &result->view;
    uint64_t hash = mix(2 * view->verdict + view->is_order_dependent, result->displaced);
    EACH_IN (i, &view->placed)
        hash = mix_text(mix_text(hash, view->placed.at[i].task), view->placed.at[i].node);
    EACH_IN (i, &view->unplaced)
        hash = mix_text(hash, view->unplaced.at[i].refusal.message);
    EACH_IN (i, &view->evicted)
        hash = mix_text(hash, view->evicted.at[i].task);
    EACH_IN (i, &result->warnings)
        hash = mix_text(mix_text(hash, result->warnings.at[i].task), result->warnings.at[i].node);
    return mix_text(hash, result->nodes[0]);
}

static bool run_and_prepare(void *sim)
{
    struct drainer d = {sim};
    drainer_begin(&d, 0, 0);
    outcome_free(&d.outcome);
    return true;
}

/* On this many nodes, the answer takes its waves' results straight from the search. */
TEST(waves_equal_their_simulation_after_the_search)
{
    struct random_dump direct, again;
    random_dump_open(&direct, 5, 240, 70);
    random_dump_open(&again, 5, 240, 70);
    struct simulation *sim = again.sim;
    struct node_list all = {0};
    struct wave_results results;
    assert_int_equal(nodes_select(sim, NULL, 0, NULL, &all, NULL), STOW_OK);
    assert_int_equal(rerun_count(sim, 0, RERUNS_FOR_SEARCH), MIN_RERUNS);
    assert_true(drain_plan_waves(direct.sim, &all, run_and_prepare, direct.sim, &results));
    struct drain_plan plan = drain_plan_search(sim, &all, true, NULL);
    assert_int_equal(plan.batches.count, results.waves.count);
    run_and_prepare(sim);
    EACH_IN (i, &plan.batches) {
        const struct node_list *wave = &plan.batches.at[i].nodes;
        const struct node_def **definitions = nodes_definitions(sim->cluster, wave);
        struct removal_result result = drain_plan_simulate_batch(sim, wave);
        assert_int_equal(hash_result(&result), hash_result(&results.waves.at[i]));
        nodes_restore(sim->cluster, wave, definitions);
        removal_result_free(&result);
        free(definitions);
    }
    drain_plan_free(&plan);
    removal_result_list_free(&results.waves);
    removal_result_list_free(&results.stuck);
    vec_free(&all);
    random_dump_close(&direct);
    random_dump_close(&again);
}

/* The sweep's cases are compared in reverse, since none may depend on those before it. */
static void check_sweep(uint64_t seed, enum removal_mode how)
{
    struct random_dump dump;
    random_dump_open(&dump, seed, 120, 88);
    struct simulation *sim = dump.sim;
    struct node_group_list groups = nodes_group(sim, (struct node_grouping){NULL});
    struct removal_order_check check = removal_check_orders(sim, &groups, how);
    uint64_t *failed = find_failures(sim, &groups, how);
    assert_memory_equal(check.failed, failed, (groups.count / 64 + 1) * sizeof *failed);
    struct outcome outcome = {0};
    run_in_order(sim, 0, &outcome);
    sim->ops->removal->prepare(sim, how);
    struct removal_result_list results = removal_simulate_each(sim, &groups, how);
    size_t passed = 0;
    assert_false(removal_each_passes(sim, &groups, how));
    take_no_shortcuts(sim);
    for (size_t i = groups.count; i-- > 0;) {
        struct trial trial = trial_begin(sim);
        struct removal_result alone = removal_simulate_and_undo(sim, &groups.at[i].nodes, how);
        removal_undo_case(sim, trial);
        if (hash_result(&alone) != hash_result(&results.at[i]))
            fail_msg("seed %d: %s", (int)seed, groups.at[i].name);
        passed += alone.view.verdict == VERDICT_YES;
        removal_result_free(&alone);
    }
    assert_in_range(passed, 1, groups.count - 1);
    removal_result_list_free(&results);
    outcome_free(&outcome);
    free(failed);
    free(check.failed);
    node_group_list_free(&groups);
    random_dump_close(&dump);
}

TEST(a_sweep_equals_its_cases)
{
    check_sweep(1, UNREACHABLE);
    check_sweep(2, DELETED);
}

/* Returns for how many nodes there is a proof. Each of those must succeed in every order. */
static size_t check_proofs(uint64_t seed, enum removal_mode how)
{
    struct random_dump dump;
    random_dump_open(&dump, seed, 90 + 20 * (uint32_t)(seed % 3), 50 + 4 * (uint32_t)seed);
    struct simulation *sim = dump.sim;
    struct outcome outcome = {0};
    run_in_order(sim, 0, &outcome);
    sim->ops->removal->prepare(sim, how);
    struct removal_prover prover = removal_prover_begin(sim, how);
    size_t proven = 0;
    EACH_NODE (node, sim->cluster) {
        struct node_list nodes = {&node, 1};
        if (!removal_always_succeeds(&prover, &nodes))
            continue;
        proven++;
        for (size_t rerun = 0; rerun <= MIN_RERUNS; rerun++) {
            struct trial trial = trial_begin(sim);
            struct removal_counts counts =
                removal_count_failures(sim, &nodes, how, rerun, &outcome);
            if (counts.failures || counts.lost || outcome.departures)
                fail_msg("seed %d: node %u fails in order %zu", (int)seed, node, rerun);
            removal_undo_case(sim, trial);
        }
    }
    removal_prover_free(&prover);
    outcome_free(&outcome);
    random_dump_close(&dump);
    return proven;
}

TEST(a_proven_loss_succeeds_in_every_order)
{
    size_t proven = 0;
    for (uint64_t seed = 0; seed < 12; seed++)
        proven += check_proofs(seed, seed % 2 ? DELETED : UNREACHABLE);
    assert_true(proven > 100);
}

/* Checks that a loss which surely fails its workloads does so in every order, and that any other
 * loss with a proof fails in none. It counts the nodes of each sort in `settled`. */
static void check_availability_proofs(uint64_t seed, size_t settled[2])
{
    struct random_dump dump;
    random_dump_open(&dump, seed, 90, 50 + 4 * (uint32_t)seed);
    struct simulation *sim = dump.sim;
    struct outcome outcome = {0};
    enum removal_mode how = seed % 2 ? DELETED : UNREACHABLE;
    sim->requires_availability = true;
    run_in_order(sim, 0, &outcome);
    sim->ops->removal->prepare(sim, how);
    struct removal_prover prover = removal_prover_begin(sim, how);
    EACH_NODE (node, sim->cluster) {
        struct node_list nodes = {&node, 1};
        bool fails = removal_surely_fails_workloads(sim, &nodes, how, NULL);
        if (!fails && !removal_always_succeeds(&prover, &nodes))
            continue;
        settled[fails]++;
        for (size_t rerun = 0; rerun <= MIN_RERUNS; rerun++) {
            struct trial trial = trial_begin(sim);
            if (!removal_count_failures(sim, &nodes, how, rerun, &outcome).failures == fails)
                fail_msg("seed %d: node %u differs in order %zu", (int)seed, node, rerun);
            removal_undo_case(sim, trial);
        }
    }
    removal_prover_free(&prover);
    outcome_free(&outcome);
    random_dump_close(&dump);
}

TEST(a_proven_verdict_on_availability_holds_in_every_order)
{
    size_t settled[2] = {0};
    for (uint64_t seed = 0; seed < 8; seed++)
        check_availability_proofs(seed, settled);
    assert_true(settled[false] > 50 && settled[true] > 0);
}

/* Loses each zone of a full cluster, and returns a hash of the results. */
static uint64_t hash_zone_losses(uint64_t seed, bool takes_shortcuts, size_t *victims)
{
    struct random_dump dump;
    random_dump_open(&dump, seed, 60 + 25 * (uint32_t)(seed % 3), 70 + 4 * (uint32_t)seed);
    struct simulation *sim = dump.sim;
    struct node_group_list zones = nodes_group(sim, (struct node_grouping){sim->zone_key});
    struct outcome outcome = {0};
    uint64_t hash = 0;
    if (!takes_shortcuts)
        take_no_shortcuts(sim);
    run_in_order(sim, 0, &outcome);
    sim->ops->removal->prepare(sim, UNREACHABLE);
    EACH_IN (i, &zones) {
        struct removal_result result =
            removal_simulate_and_undo(sim, &zones.at[i].nodes, UNREACHABLE);
        hash = mix(mix(hash, hash_result(&result)), sim->cluster->arrivals);
        *victims += result.view.evicted.count;
        removal_result_free(&result);
    }
    outcome_free(&outcome);
    node_group_list_free(&zones);
    random_dump_close(&dump);
    return hash;
}

TEST(placing_replacements_again_equals_repeating_the_loss)
{
    size_t victims = 0;
    for (uint64_t seed = 0; seed < 8; seed++)
        if (hash_zone_losses(seed, true, &victims) != hash_zone_losses(seed, false, &victims))
            fail_msg("seed %d", (int)seed);
    assert_true(victims > 100);
}

/* Returns how many running tasks some rerun preempts. None may have a safe priority. */
static size_t check_safe_priority(uint64_t seed)
{
    struct random_dump dump;
    random_dump_open(&dump, seed, 12, 130);
    struct simulation *sim = dump.sim;
    struct outcome outcome = {0};
    size_t running = sim->cluster->tasks.count, victims = 0;
    node_id *nodes = must_array(running, node_id);
    for (task_id task = 0; task < running; task++)
        nodes[task] = task_at(sim->cluster, task)->node;
    int64_t safe = INT64_MAX;
    for (size_t rerun = 0; rerun <= MIN_RERUNS; rerun++) {
        struct trial trial = trial_begin(sim);
        run_in_order(sim, rerun, &outcome);
        safe = rerun ? safe : run_safe_priority(sim, &outcome);
        for (task_id task = 0; safe != INT64_MAX && task < running; task++) {
            bool is_victim =
                nodes[task] != NO_NODE && task_at(sim->cluster, task)->node != nodes[task];
            assert_false(is_victim && task_spec(sim->cluster, task)->priority >= safe);
            victims += is_victim;
        }
        run_undo(sim, trial);
    }
    free(nodes);
    outcome_free(&outcome);
    random_dump_close(&dump);
    return victims;
}

TEST(no_rerun_preempts_a_safe_priority)
{
    size_t victims = 0;
    for (uint64_t seed = 0; seed < 12; seed++)
        victims += check_safe_priority(seed);
    assert_true(victims > 50);
}

/* Loses most or all of the small pool, and returns for how many losses there is a proof. */
static size_t check_stranded(uint64_t seed, enum removal_mode how)
{
    struct random_dump dump;
    random_dump_open(&dump, seed, 24, 30);
    struct simulation *sim = dump.sim;
    struct outcome outcome = {0};
    run_in_order(sim, 0, &outcome);
    sim->ops->removal->prepare(sim, how);
    size_t proven = 0;
    for (size_t i = 0; i < 10; i++) {
        struct node_list nodes = {0};
        EACH_NODE (node, sim->cluster) {
            bool is_small = strtol(sim->ops->node_name(sim, node) + 1, NULL, 10) % 8 == 0;
            if (chance(&seed, is_small ? 70 : 10))
                must_push(&nodes, node);
        }
        bool is_proven = removal_strands_a_task(sim, &nodes, how);
        proven += is_proven;
        for (size_t rerun = 0; is_proven && rerun <= MIN_RERUNS; rerun++) {
            struct trial trial = trial_begin(sim);
            assert_true(removal_count_failures(sim, &nodes, how, rerun, &outcome).failures);
            removal_undo_case(sim, trial);
        }
        vec_free(&nodes);
    }
    outcome_free(&outcome);
    random_dump_close(&dump);
    return proven;
}

TEST(a_loss_that_strands_a_task_fails_in_every_order)
{
    size_t proven = 0;
    for (uint64_t seed = 0; seed < 12; seed++)
        proven += check_stranded(seed, seed % 2 ? DELETED : UNREACHABLE);
    assert_in_range(proven, 10, 110);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(renewing_a_task_equals_replacing_its_pod),
        cmocka_unit_test(large_plans_work_in_every_order),
        cmocka_unit_test(waves_equal_their_simulation_after_the_search),
        cmocka_unit_test(a_sweep_equals_its_cases),
        cmocka_unit_test(a_proven_loss_succeeds_in_every_order),
        cmocka_unit_test(a_proven_verdict_on_availability_holds_in_every_order),
        cmocka_unit_test(placing_replacements_again_equals_repeating_the_loss),
        cmocka_unit_test(no_rerun_preempts_a_safe_priority),
        cmocka_unit_test(a_loss_that_strands_a_task_fails_in_every_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
