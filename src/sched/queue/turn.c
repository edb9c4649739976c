#include "sched/queue/turn.h"

#include "base/core/error.h"
#include "sched/engine/transaction.h"
#include "sched/engine/verdict.h"
#include "sched/queue/backfill.h"
#include "sched/queue/ledger.h"
#include "sched/queue/line.h"
#include "sched/queue/reserve.h"
#include "sched/queue/stand_in.h"

static bool is_barred(const struct job *job)
{
    return job->def.is_barred || (job->progress.is_late && job->def.fails_when_late);
}

bool turn_is_held_back(struct job *job, struct obstacle *out)
{
    if (is_barred(job)) {
        *out = (struct obstacle){OBSTACLE_BARRED};
        return true;
    }
    return !job->progress.is_admitted && (!job->share->policy.admits_all || job->def.is_outsider) &&
           limits_bar_admission(job, out);
}

/* With nobody to wait for, a minimum is held only if there is room for it. */
static void admit(struct job *job)
{
    struct obstacle unused;
    job->progress.is_stuck = job->share->policy.admits_all && limits_bar_admission(job, &unused);
    job->progress.is_admitted = true;
    job->progress.alive_at = job->share->cluster->now;
    order_touch(job->share, &job->account);
    share_refresh(job->share);
}

static stow_status refuse_job(struct turn *turn, struct job *job)
{
    EACH_MEMBER (id, job) {
        if (line_has(job->share, id) && !vec_push(&turn->refused, id))
            return STOW_ENOMEM;
    }
    line_park(job);
    return STOW_OK;
}

/* The tasks like it that come next would fail too. */
static stow_status refuse_task(struct turn *turn, struct job *job, task_id task)
{
    bool is_alike = true;
    for (const struct waiter *next = line_first(job); next && is_alike;) {
        if (!vec_push(&turn->refused, next->task))
            return STOW_ENOMEM;
        TRY(line_park_first(job));
        if ((next = line_first(job)))
            TRY(tasks_are_alike(job->share->cluster, task, next->task, &is_alike));
        is_alike &= next && line_is_meek(job->share, task) <= line_is_meek(job->share, next->task);
    }
    return STOW_OK;
}

/* As in kube-scheduler, a preemption that finds nothing gives up the nodes that it had won. */
static stow_status drop_nominations(struct turn *turn)
{
    const struct attempt *a = &turn->attempt;
    struct cluster *cluster = a->share->cluster;
    EACH_IN (i, &a->members) {
        const struct task *task = task_at(cluster, a->members.at[i].task);
        if (task->held_node == NO_NODE || task_is_reserving(cluster, task) ||
            !(task->owner || task->group->spec->may_preempt))
            continue;
        TRY(task_hold(cluster, a->members.at[i].task, NO_NODE, 0));
        turn->changed = true;
    }
    return STOW_OK;
}

static stow_status fits_no_empty_node(struct cluster *cluster, task_id task, bool *out)
{
    struct shape *shape;
    *out = true;
    if (!cluster->node_count)
        return STOW_OK;
    TRY(shape_of(cluster, task, &shape));
    *out = !shape->has_relative_filter; /* or other tasks may come that let it in */
    for (node_id node = 0; *out && node < cluster_span(cluster); node++) {
        bool is_curable = false;
        if (cluster->nodes[node].def)
            TRY(verdict_tally_node(cluster, shape, task, node, NULL, &is_curable));
        *out = !cluster->nodes[node].def || !(is_curable || shape_fits(cluster, shape, node));
    }
    return STOW_OK;
}

/* The least that the job must be given at once is more than a queue, or the cluster, can ever give.
 */
static bool is_too_large(const struct attempt *a)
{
    const struct job *job = a->job;
    const struct cluster *cluster = a->share->cluster;
    wide count = a->is_gang ? (wide)job->def.min_members - job->staying - job->finished : 1;
    EACH_IN (i, &job->account.stakes) {
        int64_t resource = job->account.stakes.at[i].resource, least = INT64_MAX;
        EACH_IN (m, &a->members) {
            int64_t own =
                amounts_value(task_spec(cluster, a->members.at[m].task)->requests, resource);
            least = own < least ? own : least;
        }
        wide most = cluster->resources.at[resource]->total_capacity;
        for (const struct queue *queue = job->account.parent; queue; queue = queue->account.parent)
            EACH_VALUE (r, queue->def.limit)
                if (queue->def.limit[r].resource == resource)
                    most = wide_min(most, queue->def.limit[r].value);
        if (count * least > most)
            return true;
    }
    return false;
}

/* What can never run must not count in its queue's demand, which is taken from the others. */
static stow_status judge_prospects(struct turn *turn)
{
    struct attempt *a = &turn->attempt;
    struct job *job = a->job;
    bool is_alone = a->is_gang || job->parked.count + job->waiting.count - job->waiting.gone ==
                                      turn->refused.count;
    if (!a->share->policy.derives_deserved || job == &a->share->loose || !is_alone ||
        job->progress.is_hopeless || a->obstacle.kind == OBSTACLE_RUNNING)
        return STOW_OK;
    bool is_hopeless = a->obstacle.kind == OBSTACLE_MEMBERS || is_too_large(a);
    if (!is_hopeless && !task_at(a->share->cluster, a->obstacle.task)->removed)
        TRY(fits_no_empty_node(a->share->cluster, a->obstacle.task, &is_hopeless));
    job->progress.is_hopeless = is_hopeless;
    turn->changed |= is_hopeless;
    return STOW_OK;
}

/* Its patience runs from when a part of it would first have fitted. */
static bool runs_out_of_patience(const struct attempt *a)
{
    struct job *job = a->job;
    int64_t now = a->share->cluster->now;
    if (!a->is_gang || !job->def.has_stand_ins || !job->def.patience || !a->fitted)
        return false;
    if (!job->progress.partly_fit_at)
        job->progress.partly_fit_at = now;
    int64_t ends_at = job->progress.partly_fit_at + job->def.patience;
    if (ends_at > now)
        line_wake_by(a->share, ends_at);
    return job->progress.is_late = job->progress.partly_fit_at && ends_at <= now;
}

static stow_status keep_room(struct turn *turn)
{
    struct attempt *a = &turn->attempt;
    bool booked = false;
    a->share->is_stopped =
        a->share->policy.blocking == STOPS_AT_BLOCKED && a->obstacle.kind == OBSTACLE_NODES;
    if (!reserve_is_made(a))
        TRY(backfill_book(a, &booked));
    return booked ? STOW_OK : reserve_if_due(a, &turn->changed);
}

static stow_status fail(struct turn *turn)
{
    struct attempt *a = &turn->attempt;
    struct job *job = a->job;
    bool lacks_room = a->obstacle.kind == OBSTACLE_NODES || a->obstacle.kind == OBSTACLE_LIMIT;
    TRY(drop_nominations(turn));
    bool has_started = stand_ins_resume(job); /* so it has nothing to wait for, or to be late for */
    job->progress.is_formed |= has_started;
    if (has_started || (lacks_room && runs_out_of_patience(a))) {
        TRY(reserve_cancel(a, &turn->changed));
        job_wake(job);
        return stand_ins_dismiss(job);
    }
    if (lacks_room && job->def.minimum && !job->progress.is_stuck) {
        job->progress.is_stuck = true;
        turn->changed |= job->holding.heap != NULL;
    }
    TRY(a->is_gang || !lacks_room ? refuse_job(turn, job)
                                  : refuse_task(turn, job, a->members.at[0].task));
    TRY(lacks_room ? keep_room(turn) : reserve_cancel(a, &turn->changed));
    TRY(judge_prospects(turn));
    return a->is_gang && !reserve_is_made(a) ? stand_ins_dismiss(job) : STOW_OK;
}

static stow_status defer(struct turn *turn)
{
    struct attempt *a = &turn->attempt;
    struct cluster *cluster = a->share->cluster;
    EACH_IN (i, &a->placed)
        TRY(attempt_hold_instead(cluster, &a->placed.at[i], NEVER));
    turn->changed = false;
    EACH_IN (i, &a->evicted) {
        const struct move *victim = &a->evicted.at[i];
        TRY(task_bind(cluster, victim->task, victim->node, victim->grants));
        turn->changed |= !task_at(cluster, victim->task)->leaving;
    }
    return a->is_gang ? refuse_job(turn, a->job) : refuse_task(turn, a->job, a->members.at[0].task);
}

static void report(const struct attempt *a)
{
    if (a->share->on_attempt && !a->share->ignores_peers)
        a->share->on_attempt(a->share->context, a);
}

static stow_status succeed(struct turn *turn)
{
    struct attempt *a = &turn->attempt;
    struct share *share = a->share;
    struct job *job = a->job;
    share->version++;
    turn->changed = true;
    job->progress.is_stuck = job->progress.is_hopeless = false;
    job->progress.was_reclaimed &= a->evicted.count > 0;
    EACH_IN (i, &a->evicted) {
        struct job *loser = share_job_of(share, a->evicted.at[i].task);
        loser->progress.has_had_minimum = true;
        if (a->evicted.at[i].goes_with_gang && !loser->staying && loser->progress.is_formed) {
            loser->progress = (struct job_progress){.is_admitted = true};
            TRY(stand_ins_dismiss(loser));
        }
        loser->progress.was_reclaimed |= a->evicted.at[i].ground == GROUND_RECLAIM;
    }
    if (a->is_gang) /* others than those that held may have been placed */
        TRY(reserve_cancel(a, &turn->changed));
    if (a->is_gang)
        TRY(drop_nominations(turn));
    if (turn->defers && a->evicted.count)
        return defer(turn);
    job->progress.alive_at = share->cluster->now;
    job->progress.is_formed |= a->is_gang && job->def.has_stand_ins;
    EACH_IN (i, &a->placed) {
        line_remove(share, a->placed.at[i].task);
        if (task_is_stand_in(task_at(share->cluster, a->placed.at[i].task)))
            TRY(attempt_hold_instead(share->cluster, &a->placed.at[i], NEVER));
    }
    return STOW_OK;
}

stow_status turn_take(struct turn *turn)
{
    struct attempt *a = &turn->attempt;
    struct job *job = a->job = line_next(a->share);
    turn->changed = false;
    turn->refused.count = a->members.count = a->placed.count = a->evicted.count = 0;
    a->displaced.count = 0;
    a->obstacle.kind = NO_OBSTACLE;
    if (!job)
        return STOW_OK;
    if (turn_is_held_back(job, &a->obstacle)) {
        if (job->def.deadline > a->share->cluster->now)
            line_wake_by(a->share, job->def.deadline);
        TRY(refuse_job(turn, job));
        EACH_IN (i, &turn->refused)
            TRY(task_hold(a->share->cluster, turn->refused.at[i], NO_NODE, 0));
        return stand_ins_dismiss(job);
    }
    a->obstacle.kind = NO_OBSTACLE;
    if (!job->progress.is_admitted)
        admit(job);
    if (!line_has_business(job))
        return STOW_OK;
    TRY(attempt_prepare(a, job, line_first(job) ? line_first(job)->task : NO_TASK));
    if (!a->obstacle.kind) {
        TRY(reserve_lift_lesser(a, &turn->lifted));
        TRY(attempt_run(a, stand_ins_resume(job) ? AS_IT_IS : BY_EVICTING));
        TRY(reserve_restore(a, &turn->lifted));
        report(a);
    }
    return a->obstacle.kind ? fail(turn) : succeed(turn);
}

void turn_free(struct turn *turn)
{
    attempt_free(&turn->attempt);
    vec_free(&turn->refused);
    vec_free(&turn->lifted);
}

task_id turn_preemptor(const struct turn *turn, const struct move *victim)
{
    const struct cluster *cluster = turn->attempt.share->cluster;
    if (task_is_stand_in(task_at(cluster, victim->preemptor))) {
        EACH_MEMBER (id, turn->attempt.job)
            if (!task_is_stand_in(task_at(cluster, id)))
                return id;
    }
    return victim->preemptor;
}

static void set_hopeless(struct job *job, bool is_hopeless)
{
    job->progress.is_hopeless = is_hopeless;
    order_touch(job->share, &job->account);
}

stow_status turn_foresee(struct attempt *a, task_id task, bool evicts)
{
    struct job *job = a->job = task == NO_TASK ? a->job : share_job_of(a->share, task);
    bool was_hopeless = job->progress.is_hopeless;
    /* Or the answer would be that its queue deserves nothing. */
    set_hopeless(job, false);
    share_refresh(a->share);
    set_hopeless(job, was_hopeless);
    a->members.count = a->placed.count = a->evicted.count = 0;
    a->is_gang = false;
    if (turn_is_held_back(job, &a->obstacle))
        return STOW_OK;
    a->obstacle.kind = NO_OBSTACLE;
    if (task == NO_TASK)
        return STOW_OK;
    TRY(attempt_prepare(a, job, task));
    if (a->obstacle.kind)
        return STOW_OK;
    struct move_list lifted = {0};
    stow_status status = reserve_lift_lesser(a, &lifted);
    vec_free(&lifted);
    TRY(status);
    TRY(evicts ? attempt_run(a, BY_EVICTING) : attempt_leave_open(a));
    report(a);
    return STOW_OK;
}

bool turn_is_needed(const struct share *share, const struct spec *spec)
{
    return share->policy.preemption != PREEMPT_ANYWHERE || share->policy.reserve_after != NEVER ||
           share->policy.blocking != SKIPS_BLOCKED || share->holding.count ||
           (share->job_count && preempt_is_possible(share->cluster, spec));
}
