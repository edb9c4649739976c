/* Implements proposal.h. */
#include "cli/offline/proposal.h"

#include "cli/offline/plan_checks.h"
#include "cli/offline/plan_output.h"
#include "whatif/questions/rerun.h"

stow_status proposal_run(struct offline *offline, struct plan_view *proposal, stow_error *err)
{
    struct simulation *sim = offline->sim;
    struct outcome outcome = {0};
    *proposal = (struct plan_view){VERDICT_YES};
    if (!sim->cluster->node_count)
        return error_set(err, STOW_EINVAL,
                         "the input holds no nodes; stowplan --help says how to save a cluster");
    if (offline->frontend->has_proposals) {
        run_and_describe(sim, proposal);
        offline->proposal_fails = proposal->verdict == VERDICT_NO;
        offline->placed_first = proposal->placed.count;
        return sim->status;
    }
    sim->ops->run->place_all(sim, &outcome);
    offline->placed_first = outcome.placed.count;
    outcome_free(&outcome);
    return sim->status;
}

stow_status proposal_run_in_order(struct offline *offline, size_t rerun, struct plan_view *proposal,
                                  stow_error *err)
{
    struct cluster *cluster = offline->sim->cluster;
    cluster->perturbation = run_perturbation(offline->sim, rerun);
    stow_status status = proposal_run(offline, proposal, err);
    cluster->perturbation = (struct perturbation){0};
    return status;
}

enum verdict proposal_combine_verdict(const struct offline *offline,
                                      const struct plan_view *proposal, bool is_no)
{
    return notes_verdict(offline->notes, is_no || proposal->verdict == VERDICT_NO);
}

void proposal_print(const struct offline *offline, const struct plan_view *proposal)
{
    if (offline->frontend->has_proposals)
        checks_add_plan(offline, "proposal", proposal);
    if (offline->placed_first) {
        terminal_blank_line(&offline->terminal);
        terminal_say(&offline->terminal, FAINT, 0,
                     "This answer starts by placing the pending%s work (%s).",
                     offline->frontend->has_proposals ? " and proposed" : "",
                     offline_tasks(offline, offline->placed_first));
    }
    if (proposal->verdict != VERDICT_NO)
        return;
    plan_print_evicted(offline, proposal);
    plan_print_unplaced(offline, proposal, true, "Not placed from the proposal:");
    plan_print_stalled(offline, proposal);
}

void proposal_write(const struct offline *offline, json_writer *json,
                    const struct plan_view *proposal)
{
    if (!offline->frontend->has_proposals) {
        json_text(json, "proposal", NULL);
        return;
    }
    json_open_map(json, "proposal");
    json_text(json, "verdict", verdict_name(proposal->verdict));
    plan_write_run(offline, json, proposal);
    json_close_map(json);
}
