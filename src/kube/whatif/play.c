#include "kube/whatif/play.h"

#include "kube/batch/batcher.h"
#include "kube/translate/proposals.h"
#include "sched/engine/forecast.h"
#include "sched/engine/transaction.h"
#include "sched/queue/recall.h"

stow_status play_demand(struct play *play)
{
    struct stage *stage = &play->stage;
    struct kube *kube = stage->kube;
    TRAIL(&kube->trail, kube->share.reservations);
    batcher_start_afresh(batcher_of(kube));
    plan_reset(&stage->plan);
    const struct pod_list *pending = world_pending(kube);
    EACH_IN (i, pending)
        TRY(stage_submit(stage, pending->at[i]));
    return kube_check_sums(recall_holds(&kube->share), stage->err);
}

stow_status play_settle(struct play *play)
{
    return kube_check_sums(plan_settle(&play->stage.plan), play->stage.err);
}

static void forget_rollouts(struct play *play)
{
    while (play->rollouts.count)
        rollout_free(&play->rollouts.at[--play->rollouts.count]);
    play->stage.stopped.count = play->stage.terminating.count = 0;
}

stow_status play_run(struct play *play)
{
    struct stage *stage = &play->stage;
    forget_rollouts(play);
    TRY(play_demand(play));
    EACH_IN (i, &play->changes)
        must_push(&play->rollouts, rollout_begin(stage, &play->changes.at[i]));
    for (bool first = true;; first = false) {
        bool moved = false;
        EACH_IN (i, &play->rollouts)
            TRY(rollout_advance(stage, &play->rollouts.at[i], &moved));
        if (!moved && !first && !stage_finish_terminating(stage))
            return STOW_OK;
        TRY(play_settle(play));
    }
}

/* Whatever `act` does to the engine and the trail is undone. */
static stow_status try_out(struct play *play, stow_status (*act)(struct play *))
{
    struct kube *kube = play->stage.kube;
    struct transaction trial = transaction_begin(kube->cluster);
    size_t mark = trail_begin(&kube->trail);
    stow_status status = act(play);
    transaction_rollback(kube->cluster, trial);
    trail_undo(&kube->trail, mark);
    return status;
}

/* A proposal is not to blame for what happens without it. */
static stow_status mark_stuck_anyway(struct play *play)
{
    struct kube *kube = play->stage.kube;
    TRY(play_run(play));
    EACH_IN (i, &play->stage.plan.evictions) {
        struct pod *victim = world_pod(kube, play->stage.plan.evictions.at[i].task);
        victim->was_stuck = world_node_of(kube, victim) == NO_NODE;
    }
    EACH_IN (i, &kube->pending)
        kube->pending.at[i]->was_stuck = world_node_of(kube, kube->pending.at[i]) == NO_NODE;
    return STOW_OK;
}

/* For `pack`: the mix is that of the pods that run, wait or are proposed. */
static stow_status foresee(struct play *play)
{
    struct kube *kube = play->stage.kube;
    if (!batcher_of(kube)->config.packs)
        return STOW_OK;
    TRY(play_demand(play));
    EACH_IN (c, &play->changes)
        EACH_IN (i, &play->changes.at[c].fresh)
            TRY(world_add_pod(kube, play->changes.at[c].fresh.at[i], play->stage.err));
    must_succeed(forecast_survey(kube->cluster));
    return STOW_OK;
}

stow_status play_prepare(struct play *play, struct kube *kube, stow_error *err)
{
    *play = (struct play){{kube, {&kube->share}, .err = err}};
    TRY(try_out(play, foresee));
    if (!kube->has_proposals && !kube->explained)
        return STOW_OK;
    if (kube->has_proposals && !kube->is_applied) {
        if (kube->pending.count)
            TRY(try_out(play, mark_stuck_anyway));
        TRY(proposals_apply(kube, err));
        kube->is_applied = true;
    }
    TRY(reconcile_all(kube, &play->changes, err));
    return try_out(play, foresee);
}

void play_free(struct play *play)
{
    forget_rollouts(play);
    vec_free(&play->rollouts);
    change_list_free(&play->changes);
    vec_free(&play->stage.stopped);
    vec_free(&play->stage.terminating);
    plan_free(&play->stage.plan);
    attachments_free(&play->stage.attachments);
    map_free(&play->stage.successors);
    map_free(&play->stage.unready_pods);
}
