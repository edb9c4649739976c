/* Runs a job's attempt, and then updates the job's progress, holds and pending queue for the
 * success or the failure. */
#include "sched/queue/scheduling_cycle.h"

#include "base/core/error.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/transaction.h"
#include "sched/queue/backfill.h"
#include "sched/queue/completion.h"
#include "sched/queue/emulation.h"
#include "sched/queue/entitlement.h"
#include "sched/queue/member.h"
#include "sched/queue/order.h"
#include "sched/queue/pending.h"
#include "sched/queue/placeholder.h"
#include "sched/queue/reservation.h"
#include "sched/queue/share_history.h"
#include "sched/queue/vacancy.h"

static bool is_rejected(const struct job *job)
{
    return job->def.is_rejected || (job->progress.has_timed_out && job->def.fails_on_timeout);
}

bool job_fails_admission(struct job *job, struct obstacle *out)
{
    if (is_rejected(job)) {
        *out = (struct obstacle){OBSTACLE_REJECTED};
        return true;
    }
    return !job->progress.is_admitted &&
           (!job->tree->policy.admits_all || job->def.uses_kube_scheduler) &&
           limits_block_admission(job, out);
}

/* Admits the job. Under `admits_all`, its minimum is held only if there is room for it. */
static void admit(struct job *job)
{
    struct obstacle unused;
    job->progress.last_try_failed =
        job->tree->policy.admits_all && limits_block_admission(job, &unused);
    job->progress.is_admitted = true;
    job->progress.last_progress_at = job->tree->cluster->now;
    order_mark_stale(job->tree, &job->entity);
    queue_tree_refresh(job->tree);
}

/* Parks the whole job. */
static stow_status park_job(struct scheduling_cycle *cycle, struct job *job)
{
    EACH_MEMBER (id, job) {
        if (pending_contains(job->tree, id) && !vec_push(&cycle->refused, id))
            return STOW_ENOMEM;
    }
    pending_park_job(job);
    return STOW_OK;
}

/* Parks the task, and the equivalent tasks right behind it, which would fail too. */
static stow_status park_task(struct scheduling_cycle *cycle, struct job *job, task_id task)
{
    bool is_alike = true;
    for (const struct pending_task *next = pending_first(job); next && is_alike;) {
        if (!vec_push(&cycle->refused, next->task))
            return STOW_ENOMEM;
        TRY(pending_park_first(job));
        if ((next = pending_first(job)))
            TRY(tasks_schedule_alike(job->tree->cluster, task, next->task, &is_alike));
        is_alike &= next && pending_was_evicted(job->tree, task) <=
                                pending_was_evicted(job->tree, next->task);
    }
    return STOW_OK;
}

/* Drops the members' nominations. As in kube-scheduler, a task whose preemption finds nothing gives
 * up the node that it was nominated to. */
static stow_status drop_nominations(struct scheduling_cycle *cycle)
{
    const struct attempt *a = &cycle->attempt;
    struct cluster *cluster = a->tree->cluster;
    EACH_IN (i, &a->members) {
        const struct task *task = task_at(cluster, a->members.at[i].task);
        if (task->held_node == NO_NODE || task_is_reserving(cluster, task) ||
            !(task->owner || task->group->spec->may_preempt))
            continue;
        TRY(task_hold(cluster, a->members.at[i].task, NO_NODE, 0));
        cycle->changed = true;
    }
    return STOW_OK;
}

/* Sets `*out` if the task would fit on no node, even with every other task gone. */
static stow_status fits_no_empty_node(struct cluster *cluster, task_id task, bool *out)
{
    struct task_class *class;
    *out = true;
    if (!cluster->node_count)
        return STOW_OK;
    TRY(task_class_of(cluster, task, &class));
    *out = !class->has_relative_filter; /* otherwise new tasks could make it fit */
    for (node_id node = 0; *out && node < cluster_slot_count(cluster); node++) {
        bool is_resolvable = false;
        if (cluster->nodes[node].def)
            TRY(diagnose_node(cluster, class, task, node, NULL, &is_resolvable));
        *out =
            !cluster->nodes[node].def || !(is_resolvable || task_class_fits(cluster, class, node));
    }
    return STOW_OK;
}

/* Returns whether the least that the job needs at once exceeds a queue's limit or the cluster's
 * capacity. */
static bool is_too_large(const struct attempt *a)
{
    const struct job *job = a->job;
    const struct cluster *cluster = a->tree->cluster;
    wide count = a->is_gang ? (wide)job->def.min_members - job->staying - job->finished : 1;
    EACH_IN (i, &job->entity.usages) {
        int64_t resource = job->entity.usages.at[i].resource, least = INT64_MAX;
        EACH_IN (m, &a->members) {
            int64_t own =
                amounts_value(task_spec(cluster, a->members.at[m].task)->requests, resource);
            least = own < least ? own : least;
        }
        wide most = cluster->resources.at[resource]->total_capacity;
        for (const struct queue *queue = job->entity.parent; queue; queue = queue->entity.parent)
            EACH_AMOUNT (r, queue->def.limit)
                if (queue->def.limit[r].resource == resource)
                    most = wide_min(most, queue->def.limit[r].value);
        if (count * least > most)
            return true;
    }
    return false;
}

/* Finds out whether the job can never run. Such a job must not count in its queue's demand, because
 * that would lower what the other queues deserve. */
static stow_status update_can_never_run(struct scheduling_cycle *cycle)
{
    struct attempt *a = &cycle->attempt;
    struct job *job = a->job;
    bool is_alone = a->is_gang || job->parked.count + job->pending.count - job->pending.head ==
                                      cycle->refused.count;
    if (!a->tree->policy.derives_deserved || job == &a->tree->default_job || !is_alone ||
        job->progress.can_never_run || a->obstacle.kind == OBSTACLE_RUNNING)
        return STOW_OK;
    bool can_never_run = a->obstacle.kind == OBSTACLE_MEMBERS || is_too_large(a);
    if (!can_never_run && !task_at(a->tree->cluster, a->obstacle.task)->removed)
        TRY(fits_no_empty_node(a->tree->cluster, a->obstacle.task, &can_never_run));
    job->progress.can_never_run = can_never_run;
    cycle->changed |= can_never_run;
    return STOW_OK;
}

/* Returns whether a gang with placeholders has timed out, and records it. The timeout runs from
 * when part of the gang first fitted. */
static bool times_out(const struct attempt *a)
{
    struct job *job = a->job;
    int64_t now = a->tree->cluster->now;
    if (!a->is_gang || !job->def.has_placeholders || !job->def.hold_timeout || !a->fitted)
        return false;
    if (!job->progress.partly_fit_at)
        job->progress.partly_fit_at = now;
    int64_t ends_at = job->progress.partly_fit_at + job->def.hold_timeout;
    if (ends_at > now)
        queue_tree_wake_by(a->tree, ends_at);
    return job->progress.has_timed_out = job->progress.partly_fit_at && ends_at <= now;
}

/* Protects an attempt that found no room from later jobs: it stops the round, books or reserves, as
 * the policy says. */
static stow_status prevent_starvation(struct scheduling_cycle *cycle)
{
    struct attempt *a = &cycle->attempt;
    bool booked = false;
    share_history_wake(a->tree);
    a->tree->is_stopped =
        a->tree->policy.blocking == STOPS_AT_BLOCKED && a->obstacle.kind == OBSTACLE_NODES;
    if (!reservation_exists(a))
        TRY(backfill_book(a, &booked));
    return booked ? STOW_OK : reservation_make_if_due(a, &cycle->changed);
}

static stow_status handle_failure(struct scheduling_cycle *cycle)
{
    struct attempt *a = &cycle->attempt;
    struct job *job = a->job;
    bool lacks_room = a->obstacle.kind == OBSTACLE_NODES || a->obstacle.kind == OBSTACLE_LIMIT;
    TRY(drop_nominations(cycle));
    /* A gang that is already running neither waits for placeholders nor times out. */
    bool has_started = placeholders_need_restoring(job);
    job->progress.is_formed |= has_started;
    if (has_started || (lacks_room && times_out(a))) {
        TRY(reservation_cancel(a, &cycle->changed));
        job_wake(job);
        return placeholders_remove(job);
    }
    if (lacks_room && job->def.minimum && !job->progress.last_try_failed) {
        job->progress.last_try_failed = true;
        cycle->changed |= job->in_holding.heap != NULL;
    }
    TRY(a->is_gang || !lacks_room ? park_job(cycle, job)
                                  : park_task(cycle, job, a->members.at[0].task));
    TRY(lacks_room ? prevent_starvation(cycle) : reservation_cancel(a, &cycle->changed));
    TRY(update_can_never_run(cycle));
    return a->is_gang && !reservation_exists(a) ? placeholders_remove(job) : STOW_OK;
}

/* Binds the victims again, and nominates the placed members to their nodes until the victims
 * leave. */
static stow_status defer_evictions(struct scheduling_cycle *cycle)
{
    struct attempt *a = &cycle->attempt;
    struct cluster *cluster = a->tree->cluster;
    EACH_IN (i, &a->placed)
        TRY(move_hold_node(cluster, &a->placed.at[i], NEVER));
    cycle->changed = false;
    EACH_IN (i, &a->evicted) {
        const struct move *victim = &a->evicted.at[i];
        TRY(task_bind(cluster, victim->task, victim->node, victim->grants));
        cycle->changed |= !task_at(cluster, victim->task)->terminating;
    }
    return a->is_gang ? park_job(cycle, a->job) : park_task(cycle, a->job, a->members.at[0].task);
}

static void report_attempt(const struct attempt *a)
{
    if (a->tree->on_attempt && !a->tree->ignores_emulation)
        a->tree->on_attempt(a->tree->context, a);
}

static stow_status handle_success(struct scheduling_cycle *cycle)
{
    struct attempt *a = &cycle->attempt;
    struct queue_tree *tree = a->tree;
    struct job *job = a->job;
    tree->version++;
    cycle->changed = true;
    job->progress.last_try_failed = job->progress.can_never_run = false;
    job->progress.was_reclaimed &= a->evicted.count > 0;
    EACH_IN (i, &a->evicted) {
        struct job *victim_job = queue_tree_job_of(tree, a->evicted.at[i].task);
        victim_job->progress.has_had_minimum = true;
        if (a->evicted.at[i].goes_with_gang && !victim_job->staying &&
            victim_job->progress.is_formed) {
            victim_job->progress = (struct job_progress){.is_admitted = true};
            TRY(placeholders_remove(victim_job));
        }
        victim_job->progress.was_reclaimed |= a->evicted.at[i].reason == EVICT_TO_RECLAIM;
    }
    if (a->is_gang) /* the members that held nodes may not be the ones placed */
        TRY(reservation_cancel(a, &cycle->changed));
    if (a->is_gang)
        TRY(drop_nominations(cycle));
    if (cycle->defers_evictions && a->evicted.count)
        return defer_evictions(cycle);
    job->progress.last_progress_at = tree->cluster->now;
    job->progress.is_formed |= a->is_gang && job->def.has_placeholders;
    EACH_IN (i, &a->placed) {
        pending_remove(tree, a->placed.at[i].task);
        if (task_is_placeholder(task_at(tree->cluster, a->placed.at[i].task)))
            TRY(move_hold_node(tree->cluster, &a->placed.at[i], NEVER));
    }
    return STOW_OK;
}

static bool may_evict(const struct scheduling_cycle *cycle, struct job *job)
{
    return !cycle->never_evicts && !placeholders_need_restoring(job) &&
           !(cycle->only_allocates && job_emulation(job) && job_emulation(job)->allocates_first);
}

stow_status scheduling_cycle_run(struct scheduling_cycle *cycle)
{
    struct attempt *a = &cycle->attempt;
    struct job *job = a->job = round_next_job(a->tree);
    cycle->changed = false;
    cycle->refused.count = a->members.count = a->placed.count = a->evicted.count = 0;
    a->displaced.count = 0;
    a->obstacle.kind = NO_OBSTACLE;
    if (!job)
        return STOW_OK;
    if (job_fails_admission(job, &a->obstacle)) {
        if (job->def.deadline > a->tree->cluster->now)
            queue_tree_wake_by(a->tree, job->def.deadline);
        TRY(park_job(cycle, job));
        EACH_IN (i, &cycle->refused)
            TRY(task_hold(a->tree->cluster, cycle->refused.at[i], NO_NODE, 0));
        return placeholders_remove(job);
    }
    a->obstacle.kind = NO_OBSTACLE;
    if (!job->progress.is_admitted)
        admit(job);
    if (!job_has_work(job))
        return STOW_OK;
    TRY(vacancies_suspend(job));
    TRY(attempt_prepare(a, job, pending_first(job) ? pending_first(job)->task : NO_TASK));
    entitlement_check_junior(a);
    if (!a->obstacle.kind) {
        TRY(reservations_suspend(a, &cycle->suspended));
        TRY(completion_run(a,
                           may_evict(cycle, job) ? ATTEMPT_BY_EVICTING : ATTEMPT_WITHOUT_EVICTING));
        TRY(reservations_restore(a, &cycle->suspended));
        report_attempt(a);
    }
    TRY(a->obstacle.kind ? handle_failure(cycle) : handle_success(cycle));
    return vacancies_restore(a);
}

void scheduling_cycle_free(struct scheduling_cycle *cycle)
{
    attempt_free(&cycle->attempt);
    vec_free(&cycle->refused);
    vec_free(&cycle->suspended);
}

task_id scheduling_cycle_preemptor(const struct scheduling_cycle *cycle, const struct move *victim)
{
    const struct cluster *cluster = cycle->attempt.tree->cluster;
    if (task_is_placeholder(task_at(cluster, victim->preemptor))) {
        EACH_MEMBER (id, cycle->attempt.job)
            if (!task_is_placeholder(task_at(cluster, id)))
                return id;
    }
    return victim->preemptor;
}

static void set_can_never_run(struct job *job, bool can_never_run)
{
    job->progress.can_never_run = can_never_run;
    order_mark_stale(job->tree, &job->entity);
}

stow_status scheduling_cycle_dry_run(struct attempt *a, task_id task, bool evicts)
{
    struct job *job = a->job = task == NO_TASK ? a->job : queue_tree_job_of(a->tree, task);
    bool could_never_run = job->progress.can_never_run;
    /* Count the job's demand, or the answer would be that its queue deserves nothing. */
    set_can_never_run(job, false);
    queue_tree_refresh(a->tree);
    set_can_never_run(job, could_never_run);
    a->members.count = a->placed.count = a->evicted.count = 0;
    a->is_gang = false;
    if (job_fails_admission(job, &a->obstacle))
        return STOW_OK;
    a->obstacle.kind = NO_OBSTACLE;
    if (task == NO_TASK)
        return STOW_OK;
    TRY(vacancies_suspend(job));
    TRY(attempt_prepare(a, job, task));
    entitlement_check_junior(a);
    if (a->obstacle.kind)
        return STOW_OK;
    struct move_list suspended = {0};
    stow_status status = reservations_suspend(a, &suspended);
    vec_free(&suspended);
    TRY(status);
    TRY(evicts ? attempt_run(a, ATTEMPT_BY_EVICTING) : attempt_run_partial(a));
    report_attempt(a);
    return STOW_OK;
}

bool scheduling_cycle_is_needed(const struct queue_tree *tree, const struct spec *spec)
{
    return tree->policy.preemption != PREEMPT_ANYWHERE || tree->policy.reserve_after != NEVER ||
           tree->policy.blocking != SKIPS_BLOCKED || tree->holding.count ||
           (tree->job_count && preempt_is_possible(tree->cluster, spec));
}
