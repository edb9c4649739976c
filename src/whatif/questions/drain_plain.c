/* Implements drain_plain.h. plain_drain_passes() makes the very calls that `drain` makes. */
#include "whatif/questions/drain_plain.h"

#include "whatif/questions/removal_attempt.h"
#include "whatif/questions/removal_order.h"

/* Returns whether pending tasks compete with any drain, which `drain` learns from its first
 * attempt. */
static bool has_competitors(struct simulation *sim, struct outcome *outcome)
{
    struct trial trial = trial_begin(sim);
    removal_count_failures(sim, &(struct node_list){0}, DRAINED, 0, outcome);
    removal_undo_case(sim, trial);
    return outcome->competitors;
}

bool plain_drain_attempts_are_linked(struct simulation *sim)
{
    struct outcome outcome = {0};
    bool are_linked = simulation_uses_pack(sim) || has_competitors(sim, &outcome);
    outcome_free(&outcome);
    return are_linked;
}

bool plain_drain_attempt(struct simulation *sim, const struct node_list *nodes, size_t order,
                         struct outcome *out)
{
    /* The default order makes new pods, as it does for a report. */
    struct removal r = {sim,
                        nodes,
                        DRAINED,
                        .outcome = out,
                        .stays = !order,
                        .rerun = order,
                        .has_competitors = order && has_competitors(sim, out)};
    struct trial trial;
    removal_perform_in_trial(&r, EXACT, &trial);
    trial_keep(sim);
    bool works = !removal_failures(&r);
    removal_free(&r);
    return works;
}

static bool passes_after_run(struct simulation *sim, const struct node_list *nodes)
{
    struct notes_mark notes = notes_mark(sim->notes);
    struct trial trial = trial_begin(sim);
    struct removal_result result = removal_simulate(sim, nodes, DRAINED);
    bool passes = result.view.verdict != VERDICT_NO && !result.view.is_order_dependent;
    removal_result_free(&result);
    removal_undo_case(sim, trial);
    notes_rewind(sim->notes, sim->atoms, notes);
    return passes;
}

bool plain_drain_passes(struct simulation *sim, const struct node_list *nodes, size_t run_order)
{
    struct node_group group = {NULL, *nodes};
    if (!removal_passes_in_all_orders(sim, &(struct node_group_list){&group, 1}, DRAINED))
        return false;
    struct outcome outcome = {0};
    struct trial trial = trial_begin(sim);
    run_in_order(sim, run_order, &outcome);
    sim->ops->removal->prepare(sim, DRAINED);
    bool passes = passes_after_run(sim, nodes);
    run_undo(sim, trial);
    outcome_free(&outcome);
    return passes;
}
