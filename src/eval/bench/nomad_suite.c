/* The suite `bench nomad`, which times one evaluation of a new job: reconciling it, and placing all
 * of its allocations. */
#include "base/util/clock.h"
#include "eval/bench/nomad_scenario.h"
#include "eval/reference/reference.h"
#include "nomad/objects/load.h"
#include "nomad/scheduler/build.h"
#include "nomad/scheduler/plan.h"
#include "sched/engine/transaction.h"

static bool racks_are_even(const struct nomad_scenario *scenario, const struct nomad_plan *plan)
{
    unsigned *counts = must_array(scenario->racks, unsigned), least = UINT32_MAX, most = 0;
    EACH_IN (i, &plan->added)
        counts[plan->added.at[i]->node % scenario->racks]++;
    for (unsigned rack = 0; rack < scenario->racks; rack++) {
        least = counts[rack] < least ? counts[rack] : least;
        most = counts[rack] > most ? counts[rack] : most;
    }
    free(counts);
    return most - least <= 1;
}

/* Returns what is wrong with the plan, or NULL. It undoes the placements from last to first, and
 * checks a sample of them against the reference implementation. */
static const char *verify_plan(const struct nomad_scenario *scenario, const struct nomad_plan *plan,
                               bool had_no_overfill)
{
    struct cluster *cluster = plan->nomad->cluster;
    if (plan->added.count != scenario->allocs || nomad_plan_unplaced_count(plan))
        return "not every allocation was placed";
    if (had_no_overfill && reference_find_overfilled(cluster) != NO_NODE)
        return "a node is overfilled";
    if (scenario->spreads && !scenario->is_mixed && cluster->node_count == scenario->nodes &&
        !racks_are_even(scenario, plan))
        return "the racks are not even";
    for (size_t i = plan->added.count, stride = i / CHECKED_CHOICES + 1; i--;) {
        const struct nomad_alloc *alloc = plan->added.at[i];
        must_succeed(task_unbind(cluster, alloc->task));
        if (i % stride == stride - 1 &&
            reference_score_gap(cluster, alloc->task, alloc->node) > 1e-12)
            return "the reference implementation found a better node";
    }
    return NULL;
}

static stow_status read_text(struct nomad_loader *loader, struct text *text)
{
    struct doc_sink sink = nomad_loader_sink(loader);
    stow_status status = doc_read_text("the scenario", text->at, text->count, &sink);
    vec_free(text);
    return status;
}

/* Loads the nodes into `run->suite_data`. All passes share them, and each pass submits a new job.
 */
static stow_status load_nodes(const struct nomad_scenario *scenario, struct bench_run *run,
                              stow_error *err)
{
    struct nomad_loader loader = {run->suite_data = nomad_create(run->kernels), .err = err};
    struct text text = {0};
    for (size_t i = 0; i < run->cluster_path_count; i++)
        TRY(nomad_load_path(&loader, run->cluster_paths[i]));
    nomad_scenario_write_nodes(scenario, &text);
    TRY(read_text(&loader, &text));
    return nomad_build(run->suite_data, err);
}

static stow_status run_pass(const struct bench_case *bench_case, struct bench_run *run,
                            struct bench_steps *out, const char **failure, stow_error *err)
{
    const struct nomad_scenario *scenario = bench_case->settings;
    if (!run->suite_data)
        TRY(load_nodes(scenario, run, err));
    struct nomad *nomad = run->suite_data;
    bool had_no_overfill = failure && reference_find_overfilled(nomad->cluster) == NO_NODE;
    struct text text = {0};
    size_t serial = nomad->proposals.count;
    nomad_scenario_write_job(scenario, serial, &text);
    TRY(read_text(&(struct nomad_loader){nomad, .proposed = true, .err = err}, &text));
    cache_clear(&nomad->cluster->cache);
    topologies_free(nomad->cluster);
    nomad_index_nodes(nomad);
    struct nomad_plan plan = {nomad};
    struct transaction transaction = transaction_begin(nomad->cluster);

    double start = clock_seconds();
    nomad_plan_job(&plan, nomad->proposals.at[serial]);
    must_push(out, (struct bench_step){"place", scenario->allocs,
                                       (clock_seconds() - start) / scenario->allocs});

    if (failure)
        *failure = verify_plan(scenario, &plan, had_no_overfill);
    transaction_rollback(nomad->cluster, transaction);
    nomad_plan_free(&plan);
    return STOW_OK;
}

static void release(void *nomad)
{
    nomad_free(nomad);
}

static void write_case(const struct bench_case *bench_case, struct text *cluster,
                       struct text *proposal)
{
    nomad_scenario_write_nodes(bench_case->settings, cluster);
    nomad_scenario_write_job(bench_case->settings, bench_case->index, proposal);
}

const struct suite nomad_suite = {
    "nomad", nomad_scenario, nomad_scenario_read, run_pass, .release = release, write_case, true};
