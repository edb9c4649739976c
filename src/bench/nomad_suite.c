/* One evaluation of a job that the cluster has never seen: reconciling it, and placing it all. */
#include "bench/nomad_scenario.h"
#include "bench/suite.h"
#include "engine/transaction.h"
#include "naive/naive.h"
#include "nomad/load.h"
#include "nomad/plan.h"
#include "nomad/world.h"
#include "util/clock.h"

#include <stdio.h>

static bool is_even(const struct nomad_scenario *scenario, const struct nomad_plan *plan)
{
    unsigned *counts = must_array(scenario->racks, unsigned), least = UINT32_MAX, most = 0;
    EACH_IN (i, &plan->made)
        counts[plan->made.at[i]->node % scenario->racks]++;
    for (unsigned rack = 0; rack < scenario->racks; rack++) {
        least = counts[rack] < least ? counts[rack] : least;
        most = counts[rack] > most ? counts[rack] : most;
    }
    free(counts);
    return most - least <= 1;
}

/* Undoes the plan from its end, asking the naive twin about a sample of the choices on the way. */
static const char *find_fault(const struct nomad_scenario *scenario, const struct nomad_plan *plan,
                              bool was_sound)
{
    struct cluster *cluster = plan->nomad->cluster;
    if (plan->made.count != scenario->allocs || nomad_plan_waiting(plan))
        return "not every allocation was placed";
    if (was_sound && naive_find_overfilled(cluster) != NO_NODE)
        return "a node is overfilled";
    if (scenario->spreads && !scenario->is_mixed && cluster->node_count == scenario->nodes &&
        !is_even(scenario, plan))
        return "the racks are not even";
    for (size_t i = plan->made.count, stride = i / CHECKED_CHOICES + 1; i--;) {
        const struct nomad_alloc *alloc = plan->made.at[i];
        must_succeed(task_unbind(cluster, alloc->task));
        if (i % stride == stride - 1 && naive_shortfall(cluster, alloc->task, alloc->node) > 1e-12)
            return "the naive twin found a better node";
    }
    return NULL;
}

static stow_status read_text(struct nomad_loader *loader, struct text *text)
{
    stow_status status =
        doc_read_text("the scenario", text->at, text->count, nomad_loader_detour(loader)->sink);
    vec_free(text);
    return status;
}

static stow_status measure_on(struct nomad *nomad, const struct nomad_scenario *scenario,
                              struct bench_run *run, stow_error *err)
{
    struct nomad_loader loader = {nomad, .err = err};
    struct text text = {0};
    for (size_t i = 0; i < run->state_count; i++)
        TRY(nomad_load_path(&loader, run->states[i]));
    nomad_scenario_write_nodes(scenario, &text);
    TRY(read_text(&loader, &text));
    TRY(nomad_build(nomad, err));
    bool was_sound = naive_find_overfilled(nomad->cluster) == NO_NODE;

    loader.proposed = true;
    for (size_t i = 0; i < run->repeats && !run->fault; i++) {
        nomad_scenario_write_job(scenario, i, &text);
        TRY(read_text(&loader, &text));
        cache_clear(&nomad->cluster->cache);
        topologies_free(nomad->cluster);
        nomad_index_nodes(nomad);
        struct nomad_plan plan = {nomad};
        struct transaction transaction = transaction_begin(nomad->cluster);

        double start = clock_seconds();
        nomad_plan_job(&plan, nomad->proposals.at[i]);
        run->seconds[i] = clock_seconds() - start;

        if (i + 1 == run->repeats)
            run->fault = find_fault(scenario, &plan, was_sound);
        transaction_rollback(nomad->cluster, transaction);
        nomad_plan_free(&plan);
    }
    return STOW_OK;
}

static stow_status measure(const struct bench_case *which, struct bench_run *run, stow_error *err)
{
    struct nomad_scenario scenario;
    nomad_scenario_at(which->index, which->suite == &nomad_mixed_suite, &scenario);
    struct nomad *nomad = nomad_create(run->kernels);
    stow_status status = measure_on(nomad, &scenario, run, err);
    nomad_free(nomad);
    return status;
}

static bool describe(struct bench_case *out)
{
    bool is_mixed = out->suite == &nomad_mixed_suite;
    struct nomad_scenario s;
    if (!nomad_scenario_at(out->index, is_mixed, &s))
        return false;
    if (s.is_example)
        (void)snprintf(out->name, sizeof out->name, "BenchmarkSchedulerExample");
    else
        (void)snprintf(out->name, sizeof out->name, "%u %snodes %u racks %u allocs %sspread",
                       s.nodes, is_mixed ? "mixed " : "", s.racks, s.allocs,
                       s.spreads ? "" : "no ");
    out->nodes = s.nodes;
    out->tasks = s.allocs;
    return true;
}

static void write_case(const struct bench_case *which, struct text *cluster, struct text *proposal)
{
    struct nomad_scenario scenario;
    nomad_scenario_at(which->index, which->suite == &nomad_mixed_suite, &scenario);
    nomad_scenario_write_nodes(&scenario, cluster);
    nomad_scenario_write_job(&scenario, which->index, proposal);
}

const struct suite nomad_suite = {"nomad", true, describe, write_case, measure};
const struct suite nomad_mixed_suite = {"nomad-mixed", true, describe, write_case, measure};
