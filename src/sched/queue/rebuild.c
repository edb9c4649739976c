/* Runs through one round in the usual order, but makes only holds. */
#include "sched/queue/rebuild.h"

#include "base/core/error.h"
#include "sched/engine/transaction.h"
#include "sched/queue/emulation.h"
#include "sched/queue/pending.h"
#include "sched/queue/placeholder.h"
#include "sched/queue/reservation.h"
#include "sched/queue/scheduling_cycle.h"

/* Holds nodes for the missing members of a gang that has started, if they fit. */
static stow_status restore_placeholders(struct attempt *a)
{
    struct cluster *cluster = a->tree->cluster;
    TRY(attempt_run(a, ATTEMPT_WITHOUT_EVICTING));
    EACH_IN (i, &a->placed)
        TRY(move_hold_node(cluster, &a->placed.at[i], NEVER));
    a->job->progress.is_formed = true;
    return a->obstacle.kind ? placeholders_remove(a->job) : STOW_OK;
}

static stow_status reserve_if_no_room(struct attempt *a)
{
    struct transaction transaction = transaction_begin(a->tree->cluster);
    stow_status status = attempt_run(a, ATTEMPT_WITHOUT_EVICTING);
    transaction_rollback(a->tree->cluster, transaction);
    bool changed = false;
    return status == STOW_OK && a->obstacle.kind ? reservation_make_if_due(a, &changed) : status;
}

static stow_status rebuild_for_job(struct attempt *a, struct job *job)
{
    const struct pending_task *first = pending_first(job);
    bool has_started = placeholders_need_restoring(job);
    if ((!first && !has_started) || job_fails_admission(job, &a->obstacle)) {
        pending_park_job(job);
        return STOW_OK;
    }
    TRY(attempt_prepare(a, job, first ? first->task : NO_TASK));
    const struct emulation *emulation = job_emulation(job);
    if (!a->obstacle.kind && has_started)
        TRY(restore_placeholders(a));
    else if (!a->obstacle.kind && reservation_is_due(a))
        TRY(reserve_if_no_room(a));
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
        status = rebuild_for_job(&attempt, job);
    attempt_free(&attempt);
    return status == STOW_OK ? round_begin(tree) : status;
}
