/* Implements struct run_ops for Nomad: makes a run, and counts and describes its result. */
#include "nomad/whatif/simulation.h"

#include "nomad/scheduler/obstacles.h"
#include "nomad/scheduler/translate.h"
#include "whatif/questions/trial.h"

static void start_plan(struct nomad_sim *ns, bool only_replaces)
{
    ns->plan.added.count = ns->plan.evicted.count = ns->plan.waiting.count = 0;
    ns->plan.departures = ns->displaced = ns->of_unknown_jobs.count = ns->unfinished.count = 0;
    ns->plan.only_replaces = only_replaces;
}

/* An evaluation removes the task of an allocation that fails. This gives a task back to the first
 * such allocation of each group, so that the caller can examine it. */
void nomad_sim_tally(struct nomad_sim *ns, struct outcome *out)
{
    const struct nomad_group *last = NULL;
    outcome_clear(out);
    out->departures = ns->plan.departures - ns->displaced;
    EACH_IN (i, &ns->plan.added) {
        struct nomad_alloc *alloc = ns->plan.added.at[i];
        if (alloc_is_kept(alloc) && alloc->task != NO_TASK)
            must_push(&out->placed, alloc->task);
        if (alloc->plan_status != ALLOC_UNPLACED)
            continue;
        bool is_excluded =
            !selection_has(&ns->sim.selection, alloc->group->key) && !ns->plan.only_replaces;
        if (alloc->group != last && !job_is_system(alloc->group->job) && !alloc_is_skipped(alloc)) {
            translate_planned(ns->nomad, alloc);
            last = alloc->group;
        }
        must_push(&out->unplaced,
                  (struct unplaced_task){nomad_alloc_name(ns->nomad, alloc), alloc->task,
                                         alloc->affects_verdict && !is_excluded, is_excluded});
    }
}

static void place_all(struct simulation *sim, struct outcome *out)
{
    struct nomad_sim *ns = nomad_sim_of(sim);
    start_plan(ns, false);
    nomad_plan_all(&ns->plan);
    nomad_sim_tally(ns, out);
}

static void describe(struct simulation *sim, bool in_words, struct plan_view *out)
{
    (void)in_words;
    struct nomad_sim *ns = nomad_sim_of(sim);
    EACH_IN (i, &ns->of_unknown_jobs)
        notes_doubt_unassumable(sim->notes, sim->atoms, ns->of_unknown_jobs.at[i]->job_record->key,
                                atom_text(sim->atoms,
                                          "its allocations must move, but the input lacks the job; "
                                          "add the output of: nomad job inspect"));
    for (size_t i = 0; !sim->is_forced && i < ns->unfinished.count; i++)
        notes_doubt(
            sim->notes, sim->atoms, ASSUME_READY, ns->unfinished.at[i],
            atom_text(
                sim->atoms,
                "may not finish before the drain's deadline; if it may be stopped, give --force"));
    nomad_plan_view(&ns->plan, &sim->selection, out);
}

static void resume(struct simulation *sim, bool retries_all)
{
    (void)retries_all;
    start_plan(nomad_sim_of(sim), true);
}

const struct run_ops nomad_run_ops = {
    .place_all = place_all,
    .describe = describe,
    .resume = resume,
};
