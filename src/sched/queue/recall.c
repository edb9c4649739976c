#include "sched/queue/recall.h"

#include "base/core/error.h"
#include "sched/engine/transaction.h"
#include "sched/queue/line.h"
#include "sched/queue/peer.h"
#include "sched/queue/reserve.h"
#include "sched/queue/stand_in.h"
#include "sched/queue/turn.h"

static stow_status resume(struct attempt *a)
{
    struct cluster *cluster = a->share->cluster;
    TRY(attempt_run(a, AS_IT_IS));
    EACH_IN (i, &a->placed)
        TRY(attempt_hold_instead(cluster, &a->placed.at[i], NEVER));
    a->job->progress.is_formed = true;
    return a->obstacle.kind ? stand_ins_dismiss(a->job) : STOW_OK;
}

static stow_status reserve_if_stuck(struct attempt *a)
{
    struct transaction trial = transaction_begin(a->share->cluster);
    stow_status status = attempt_run(a, AS_IT_IS);
    transaction_rollback(a->share->cluster, trial);
    bool changed = false;
    return status == STOW_OK && a->obstacle.kind ? reserve_if_due(a, &changed) : status;
}

static stow_status recall_next(struct attempt *a, struct job *job)
{
    const struct waiter *first = line_first(job);
    bool resumes = stand_ins_resume(job);
    if ((!first && !resumes) || turn_is_held_back(job, &a->obstacle)) {
        line_park(job);
        return STOW_OK;
    }
    TRY(attempt_prepare(a, job, first ? first->task : NO_TASK));
    const struct peer *peer = job_peer(job);
    if (!a->obstacle.kind && resumes)
        TRY(resume(a));
    else if (!a->obstacle.kind && reserve_is_due(a))
        TRY(reserve_if_stuck(a));
    else if (!a->obstacle.kind && peer && peer->recall)
        TRY(peer->recall(peer->context, a));
    if (!a->is_gang)
        return line_park_first(job);
    line_park(job);
    return job->progress.is_formed || reserve_is_made(a) ? STOW_OK : stand_ins_dismiss(job);
}

stow_status recall_holds(struct share *share)
{
    if (share->policy.reserve_after == NEVER && !share->job_count)
        return STOW_OK;
    struct attempt attempt = {share};
    stow_status status = STOW_OK;
    for (struct job *job; status == STOW_OK && (job = line_next(share));)
        status = recall_next(&attempt, job);
    attempt_free(&attempt);
    return status == STOW_OK ? line_begin_round(share) : status;
}
