#include "sched/queue/reserve.h"

#include "base/core/bits.h"
#include "base/core/error.h"
#include "sched/engine/transaction.h"
#include "sched/queue/line.h"

static size_t slot_of(const struct cluster *cluster, const struct task *task)
{
    return task_is_reserving(cluster, task) && task_booked_from(cluster, task) == NEVER
               ? (size_t)(RESERVED_UNTIL(0) - task_hold_expiry(cluster, task))
               : MAX_RESERVATIONS;
}

static size_t own_slot(const struct attempt *a)
{
    size_t slot = MAX_RESERVATIONS;
    for (size_t i = 0; slot == MAX_RESERVATIONS && i < a->members.count; i++)
        slot = slot_of(a->share->cluster, task_at(a->share->cluster, a->members.at[i].task));
    return slot;
}

static stow_status drop(struct cluster *cluster, uint64_t slots, bool *changed)
{
    for (size_t i = cluster->holders.count; i--;) {
        task_id id = cluster->holders.at[i];
        if (slots & BIT(slot_of(cluster, task_at(cluster, id)))) {
            TRY(task_hold(cluster, id, NO_NODE, 0));
            *changed = true;
        }
    }
    return STOW_OK;
}

stow_status reserve_cancel(struct attempt *a, bool *changed)
{
    size_t slot = own_slot(a);
    return slot == MAX_RESERVATIONS ? STOW_OK : drop(a->share->cluster, BIT(slot), changed);
}

static bool is_senior(const struct reservation *a, const struct reservation *b)
{
    if (a->priority != b->priority)
        return a->priority > b->priority;
    return a->created != b->created ? a->created < b->created : a->serial < b->serial;
}

/* A gang has waited since it had all its members. */
static struct reservation seniority_of(const struct attempt *a)
{
    const struct cluster *cluster = a->share->cluster;
    struct reservation own = {a->members.at[0].priority, 0, cluster->now, a->members.at[0].arrival};
    for (size_t i = 0; i < a->members.count && (!i || i < a->job->def.min_members); i++) {
        int64_t created = task_at(cluster, a->members.at[i].task)->created;
        own.created = created > own.created ? created : own.created;
    }
    return own;
}

static bool is_overdue(const struct attempt *a, const struct reservation *own)
{
    int64_t wait = a->share->policy.reserve_after, deadline = a->job->def.deadline;
    if (a->job->def.is_outsider)
        return false;
    int64_t due = own->created && wait != NEVER ? own->created + wait : NEVER;
    due = deadline && deadline < due ? deadline : due;
    if (due > a->share->cluster->now)
        line_wake_by(a->share, due);
    return due <= a->share->cluster->now;
}

bool reserve_is_due(const struct attempt *a)
{
    struct reservation own = seniority_of(a);
    return is_overdue(a, &own);
}

bool reserve_is_made(const struct attempt *a)
{
    return own_slot(a) < MAX_RESERVATIONS;
}

/* Holds where the attempt has put its members, and undoes the rest of it. */
static stow_status hold_nearest(struct attempt *a, size_t slot)
{
    struct cluster *cluster = a->share->cluster;
    struct transaction trial = transaction_begin(cluster);
    stow_status status = attempt_run(a, BY_WAITING);
    transaction_rollback(cluster, trial);
    TRY(status);
    EACH_IN (i, &a->placed)
        TRY(attempt_hold_instead(cluster, &a->placed.at[i], RESERVED_UNTIL(slot)));
    return STOW_OK;
}

/* `juniors` is a set of slots, which are given up if this one can be made. */
static stow_status make(struct attempt *a, struct reservation own, size_t slot, uint64_t juniors,
                        bool *changed)
{
    struct cluster *cluster = a->share->cluster;
    const struct obstacle obstacle = a->obstacle;
    bool displaced = false;
    struct transaction all = transaction_begin(cluster);
    stow_status status = drop(cluster, juniors, &displaced);
    if (status == STOW_OK)
        status = hold_nearest(a, slot);
    own.holds = a->placed.count;
    a->obstacle = obstacle;
    a->placed.count = a->evicted.count = 0;
    if (status != STOW_OK || !own.holds) {
        transaction_rollback(cluster, all);
        return status;
    }
    transaction_commit(cluster);
    a->share->reservations[slot] = own;
    a->share->version++;
    *changed |= displaced;
    return STOW_OK;
}

static void wake_to_renew(struct share *share, int64_t time)
{
    if (!share->policy.renews_lazily)
        line_wake_by(share, time);
}

stow_status reserve_if_due(struct attempt *a, bool *changed)
{
    struct share *share = a->share;
    const struct cluster *cluster = share->cluster;
    struct reservation own = seniority_of(a);
    if (!is_overdue(a, &own))
        return reserve_cancel(a, changed);
    if (a->obstacle.kind == OBSTACLE_LIMIT && a->obstacle.queue != &share->root)
        own.barred_by = a->obstacle.queue;
    size_t holds[MAX_RESERVATIONS + 1] = {0}, slot = own_slot(a);
    EACH_IN (i, &cluster->holders)
        holds[slot_of(cluster, task_at(cluster, cluster->holders.at[i]))]++;
    int64_t wait = share->policy.reserve_after, period = wait != NEVER && wait > 1 ? wait : 60;
    if (slot < MAX_RESERVATIONS) {
        struct reservation *old = &share->reservations[slot];
        *changed |= own.barred_by && !old->barred_by;
        old->barred_by = own.barred_by;
        if (holds[slot] == old->holds && old->made_at + period > cluster->now) {
            wake_to_renew(share, old->made_at + period);
            return STOW_OK;
        }
        TRY(reserve_cancel(a, changed));
        holds[slot] = 0;
    }
    uint64_t open = 0;
    for (size_t i = 0; i < MAX_RESERVATIONS; i++)
        open |= !holds[i] || is_senior(&own, &share->reservations[i]) ? BIT(i) : 0;
    if (!open)
        return STOW_OK;
    slot = (size_t)__builtin_ctzll(open);
    TRY(make(a, own, slot, open, changed));
    if (own_slot(a) == slot)
        wake_to_renew(share, cluster->now + period);
    return STOW_OK;
}

/* Whether the holder would only borrow. Where nothing is reclaimed, a queue's only job never does.
 */
static bool is_borrower(const struct job *job, const struct task *holder)
{
    return (job->share->policy.reclaims || job->account.parent->running > 1) &&
           !limits_entitlement(job, holder->group->spec->requests, 0);
}

/* `own` is NULL to ask only whether the holder waits for a limit that the attempt is not under. */
static bool must_yield(const struct attempt *a, const struct reservation *own, task_id holder)
{
    const struct task *task = task_at(a->share->cluster, holder);
    const struct job *job = share_job_of(a->share, holder);
    if (slot_of(a->share->cluster, task) == MAX_RESERVATIONS || !task->owner)
        return false;
    const struct reservation *other = &a->share->reservations[slot_of(a->share->cluster, task)];
    bool yields = !own ? other->barred_by && !limits_cover(a->job, other->barred_by)
                  : job->account.parent == a->job->account.parent
                      ? is_senior(own, other) && slot_of(a->share->cluster, task) != own_slot(a)
                      : is_borrower(job, task);
    /* A nominee may have evicted to respect it. */
    return yields && !claimant_meets_nominee(a->job, a->members.at[0].task, task->held_node);
}

static stow_status lift(struct attempt *a, const struct reservation *own, struct move_list *lifted)
{
    struct cluster *cluster = a->share->cluster;
    size_t before = lifted->count;
    EACH_IN (i, &cluster->holders) {
        task_id id = cluster->holders.at[i];
        const struct task *task = task_at(cluster, id);
        if (must_yield(a, own, id) &&
            !vec_push(lifted, (struct move){id, task->held_node, task_held_parts(cluster, id),
                                            (task_id)slot_of(cluster, task)}))
            return STOW_ENOMEM;
    }
    for (size_t i = before; i < lifted->count; i++)
        TRY(task_hold(cluster, lifted->at[i].task, NO_NODE, 0));
    return STOW_OK;
}

stow_status reserve_lift_lesser(struct attempt *a, struct move_list *lifted)
{
    struct cluster *cluster = a->share->cluster;
    const struct amount *requests = task_spec(cluster, a->members.at[0].task)->requests;
    int times = a->is_gang ? (int)a->job->def.min_members : 1;
    lifted->count = 0;
    if (!cluster->holders.count)
        return STOW_OK;
    if (a->share->policy.preemption != PREEMPT_ANYWHERE &&
        limits_entitlement_unclaimed(a->job, requests, times)) {
        struct reservation own = seniority_of(a);
        TRY(lift(a, &own, lifted));
        if (!limits_entitlement(a->job, requests, times)) {
            TRY(reserve_restore(a, lifted));
            lifted->count = 0;
        }
    }
    return lift(a, NULL, lifted);
}

stow_status reserve_restore(const struct attempt *a, const struct move_list *lifted)
{
    EACH_IN (i, lifted) {
        bool is_taken = false;
        for (size_t p = 0; a->evicted.count && p < a->placed.count; p++)
            is_taken |= a->placed.at[p].node == lifted->at[i].node;
        if (!is_taken)
            TRY(attempt_hold_instead(a->share->cluster, &lifted->at[i],
                                     RESERVED_UNTIL(lifted->at[i].preemptor)));
    }
    return STOW_OK;
}
