/* Implements a run, by alternating between the controllers and the scheduler until neither can do
 * more. */
#include "kube/whatif/run.h"

#include "kube/batch/batch_state.h"
#include "kube/controllers/reconcile_all.h"
#include "kube/kueue/kueue.h"
#include "kube/translate/hooks.h"
#include "kube/translate/proposals.h"
#include "kube/whatif/autoscaling.h"
#include "kube/whatif/barriers.h"
#include "kube/whatif/deallocation.h"
#include "kube/whatif/hook_phases.h"
#include "sched/backlog/batch_plan.h"
#include "sched/engine/forecast.h"
#include "sched/engine/transaction.h"
#include "sched/queue/rebuild.h"

enum {
    RERUN_BATCH_WORK = MAX_BATCH_WORK / 32
};

stow_status kube_run_submit_pending(struct kube_run *run)
{
    struct run_state *state = &run->state;
    struct kube *kube = state->kube;
    UNDO_SAVE(&kube->undo_log, kube->queue_tree.reservations);
    batch_state_reset(kube->batch);
    plan_reset(&state->plan);
    static const struct unplaceable_pods none;
    TRY(unplaceable_submit_rest(run->omits_unplaceable ? &run->unplaceable : &none, state));
    return kube_check_sums(rebuild_reservations(&kube->queue_tree), state->err);
}

stow_status kube_run_schedule(struct kube_run *run)
{
    do
        TRY(kube_check_sums(plan_run(&run->state.plan), run->state.err));
    while (deallocate_for_pending_pods(run->state.kube));
    return STOW_OK;
}

/* Under `pack`, the pods that wait together are one batch. A rerun stands for new pods that arrive
 * one by one, so its batch has only the pods that were pending already. */
static stow_status schedule_as_batch(struct kube_run *run)
{
    struct run_state *state = &run->state;
    if (!state->kube->batch->config.packs || run->skips_batches)
        return kube_run_schedule(run);
    const struct perturbation *rerun = &state->kube->cluster->perturbation;
    TRY(kube_check_sums(rerun->tie_seed
                            ? batch_plan_run(&state->plan, RERUN_BATCH_WORK, rerun->first_arrival)
                            : batch_plan_run(&state->plan, MAX_BATCH_WORK, UINT64_MAX),
                        state->err));
    return deallocate_for_pending_pods(state->kube) ? kube_run_schedule(run) : STOW_OK;
}

static void forget_rollouts(struct kube_run *run)
{
    while (run->rollouts.count)
        rollout_free(&run->rollouts.at[--run->rollouts.count]);
    run->state.stopped.count = run->state.terminating.count = 0;
}

/* Advances the rollouts that have begun, for as long as they or the scheduler can do more. */
static stow_status roll_out(struct kube_run *run)
{
    struct run_state *state = &run->state;
    for (bool first = true;; first = false) {
        bool moved = false;
        EACH_IN (i, &run->rollouts)
            TRY(rollout_advance(state, &run->rollouts.at[i], &moved));
        if (!moved && !first && !run_state_finish_terminating(state) &&
            !barriers_pass(state, run->rollouts.at, run->rollouts.count) &&
            !autoscaling_add_nodes(state))
            return STOW_OK;
        TRY(schedule_as_batch(run));
    }
}

stow_status kube_run_place_all(struct kube_run *run)
{
    struct kube *kube = run->state.kube;
    forget_rollouts(run);
    kueue_admit(run->kueue);
    stow_status status = kube_run_submit_pending(run);
    bool goes_on = true;
    for (size_t phase = 0; status == STOW_OK && goes_on && phase < hooks_phase_count(kube);
         phase++) {
        if (hook_phase_begin(run, phase))
            status = roll_out(run);
        if (status == STOW_OK && phase == hooks_release_phase(kube) &&
            !hook_phases_has_refused_pod(run) && hook_phases_delete_dropped(run))
            status = roll_out(run);
        goes_on = status == STOW_OK && hook_phase_end(run, phase);
    }
    kube->proposal.is_before_release = false;
    /* Pods that are still waiting may use the room of the last hook. */
    if (status == STOW_OK && goes_on && kube->proposal.hooks)
        status = roll_out(run);
    kueue_add_evictions(run->kueue, &run->state.plan);
    return status;
}

/* Calls `act`, and then undoes what it did to the engine and in the undo log. */
static stow_status do_and_undo(struct kube_run *run, stow_status (*act)(struct kube_run *))
{
    struct kube *kube = run->state.kube;
    struct transaction trial = transaction_begin(kube->cluster);
    size_t mark = undo_log_begin(&kube->undo_log);
    stow_status status = act(run);
    transaction_rollback(kube->cluster, trial);
    undo_log_rollback(&kube->undo_log, mark);
    return status;
}

/* Marks the pods that get no node even without the proposal, which is then not blamed for them. */
static stow_status mark_already_unschedulable(struct kube_run *run)
{
    struct kube *kube = run->state.kube;
    TRY(kube_run_place_all(run));
    EACH_IN (i, &run->state.plan.evictions) {
        struct pod *victim = kube_pod_of_task(kube, run->state.plan.evictions.at[i].task);
        victim->whatif.was_already_unschedulable = pod_node_id(kube, victim) == NO_NODE;
    }
    EACH_IN (i, &kube->build->pending)
        kube->build->pending.at[i]->whatif.was_already_unschedulable =
            pod_node_id(kube, kube->build->pending.at[i]) == NO_NODE;
    return STOW_OK;
}

/* Makes the forecast that `pack` needs, from the pods that are running, pending or proposed. */
static stow_status make_forecast(struct kube_run *run)
{
    struct kube *kube = run->state.kube;
    if (!kube->batch->config.packs)
        return STOW_OK;
    TRY(kube_run_submit_pending(run));
    EACH_IN (c, &run->changes)
        EACH_IN (i, &run->changes.at[c].new_pods)
            TRY(kube_add_pod(kube, run->changes.at[c].new_pods.at[i], run->state.err));
    must_succeed(forecast_from_tasks(kube->cluster));
    return STOW_OK;
}

stow_status kube_run_prepare(struct kube_run *run, struct kube *kube, stow_error *err)
{
    *run = (struct kube_run){{kube, {&kube->queue_tree}, .err = err}};
    kueue_prepare_dump(kube);
    run->kueue = kueue_create(kube, &run->changes);
    TRY(do_and_undo(run, make_forecast));
    if (!kube->proposal.is_given && !kube->controllers.explained_name)
        return STOW_OK;
    if (kube->proposal.is_given && !kube->proposal.is_applied) {
        if (kube->build->pending.count)
            TRY(do_and_undo(run, mark_already_unschedulable));
        TRY(proposals_apply(kube, err));
        kube->proposal.is_applied = true;
    }
    hook_phases_list_dropped_pods(run);
    TRY(reconcile_all(kube, &run->changes, err));
    kueue_free(run->kueue);
    run->kueue = kueue_create(kube, &run->changes);
    EACH_IN (i, &run->changes)
        unplaceable_note_change(&run->unplaceable, &run->changes.at[i]);
    return do_and_undo(run, make_forecast);
}

void kube_run_free(struct kube_run *run)
{
    forget_rollouts(run);
    vec_free(&run->rollouts);
    vec_free(&run->dropped_pods);
    kueue_free(run->kueue);
    change_list_free(&run->changes);
    unplaceable_free(&run->unplaceable);
    vec_free(&run->state.stopped);
    vec_free(&run->state.terminating);
    plan_free(&run->state.plan);
    attachments_free(&run->state.attachments);
    EACH_IN (i, &run->state.kept_groups)
        replica_group_leave(&run->state.kube->cluster->groups, run->state.kept_groups.at[i]);
    vec_free(&run->state.kept_groups);
    map_free(&run->state.next_pods);
    map_free(&run->state.unready_pods);
}
