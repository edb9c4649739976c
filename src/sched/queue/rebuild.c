#include "sched/queue/rebuild.h"

#include "base/core/error.h"
#include "sched/engine/transaction.h"
#include "sched/queue/emulation.h"
#include "sched/queue/pending.h"
#include "sched/queue/placeholder.h"
#include "sched/queue/reservation.h"
#include "sched/queue/scheduling_cycle.h"

static stow_status resume(struct attempt *a)
{
    struct cluster *cluster = a->tree->cluster;
    TRY(attempt_run(a, ATTEMPT_WITHOUT_EVICTING));
    EACH_IN (i, &a->placed)
        TRY(move_hold_node(cluster, &a->placed.at[i], NEVER));
    a->job->progress.is_formed = true;
    return a->obstacle.kind ? placeholders_remove(a->job) : STOW_OK;
}

static stow_status reserve_if_stuck(struct attempt *a)
{
    struct transaction trial = transaction_begin(a->tree->cluster);
    stow_status status = attempt_run(a, ATTEMPT_WITHOUT_EVICTING);
    transaction_rollback(a->tree->cluster, trial);
    bool changed = false;
    return status == STOW_OK && a->obstacle.kind ? reservation_make_if_due(a, &changed) : status;
}

static stow_status recall_next(struct attempt *a, struct job *job)
{
    const struct pending_task *first = pending_first(job);
    bool resumes = placeholders_need_restoring(job);
    if ((!first && !resumes) || job_is_held_back(job, &a->obstacle)) {
        pending_park_job(job);
        return STOW_OK;
    }
    TRY(attempt_prepare(a, job, first ? first->task : NO_TASK));
    const struct emulation *emulation = job_emulation(job);
    if (!a->obstacle.kind && resumes)
        TRY(resume(a));
    else if (!a->obstacle.kind && reservation_is_due(a))
        TRY(reserve_if_stuck(a));
    else if (!a->obstacle.kind && emulation && emulation->rebuild_holds)
        TRY(emulation->rebuild_holds(emulation->context, a));
    if (!a->is_gang)
        return pending_park_first(job);
    pending_park_job(job);
    return job->progress.is_formed || reservation_exists(a) ? STOW_OK : placeholders_remove(job);
}

stow_status rebuild_reservations(struct queue_tree *tree)
{
    if (tree->policy.reserve_after == NEVER && !tree->job_count)
        return STOW_OK;
    struct attempt attempt = {tree};
    stow_status status = STOW_OK;
    for (struct job *job; status == STOW_OK && (job = round_next_job(tree));)
        status = recall_next(&attempt, job);
    attempt_free(&attempt);
    return status == STOW_OK ? round_begin(tree) : status;
}
