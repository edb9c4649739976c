/* A reservation is a set of the engine's holds, whose expiry time identifies its slot in the
 * tree. */
#include "sched/queue/reservation.h"

#include "base/core/bits.h"
#include "base/core/error.h"
#include "sched/engine/transaction.h"
#include "sched/queue/entitlement.h"
#include "sched/queue/pending.h"

/* Returns the slot of the task's reservation, or MAX_RESERVATIONS if it has none. */
static size_t slot_of(const struct cluster *cluster, const struct task *task)
{
    return task_is_reserving(cluster, task) && task_booked_from(cluster, task) == NEVER
               ? (size_t)(FIRM_UNTIL(0) - task_hold_expiry(cluster, task)) % MAX_RESERVATIONS
               : MAX_RESERVATIONS;
}

static int64_t expiry_of(const struct reservation *reservation, size_t slot)
{
    return reservation->is_entitled ? FIRM_UNTIL(slot) : RESERVED_UNTIL(slot);
}

static size_t own_slot(const struct attempt *a)
{
    size_t slot = MAX_RESERVATIONS;
    for (size_t i = 0; slot == MAX_RESERVATIONS && i < a->members.count; i++)
        slot = slot_of(a->tree->cluster, task_at(a->tree->cluster, a->members.at[i].task));
    return slot;
}

/* Drops the holds of the reservations in a set of slots. */
static stow_status drop_slots(struct cluster *cluster, uint64_t slots, bool *changed)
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

stow_status reservation_cancel(struct attempt *a, bool *changed)
{
    size_t slot = own_slot(a);
    return slot == MAX_RESERVATIONS ? STOW_OK : drop_slots(a->tree->cluster, BIT(slot), changed);
}

static bool is_older(const struct reservation *a, const struct reservation *b)
{
    return a->created != b->created ? a->created < b->created : a->serial < b->serial;
}

static bool is_senior_in_queue(const struct reservation *a, const struct reservation *b)
{
    return a->priority != b->priority ? a->priority > b->priority : is_older(a, b);
}

static bool is_senior(const struct reservation *a, const struct reservation *b)
{
    if (a->is_entitled != b->is_entitled)
        return a->is_entitled;
    return a->is_entitled ? is_older(a, b) : is_senior_in_queue(a, b);
}

/* Returns a reservation with the attempt's seniority. A gang has been waiting only since it had
 * enough members. */
static struct reservation seniority_of(const struct attempt *a)
{
    const struct cluster *cluster = a->tree->cluster;
    struct reservation own = {a->members.at[0].priority, 0, cluster->now, a->members.at[0].arrival};
    for (size_t i = 0; i < a->members.count && (!i || i < a->job->def.min_members); i++) {
        int64_t created = task_queueing(cluster, a->members.at[i].task).created;
        own.created = created > own.created ? created : own.created;
    }
    return own;
}

/* Returns whether it is time to reserve. If not, it asks for a round at that time. */
static bool is_overdue(const struct attempt *a, const struct reservation *own)
{
    int64_t wait = a->tree->policy.reserve_after, deadline = a->job->def.deadline;
    if (a->job->def.uses_kube_scheduler)
        return false;
    int64_t due = own->created && wait != NEVER ? own->created + wait : NEVER;
    due = deadline && deadline < due ? deadline : due;
    if (due > a->tree->cluster->now)
        queue_tree_wake_by(a->tree, due);
    return due <= a->tree->cluster->now;
}

bool reservation_is_due(const struct attempt *a)
{
    struct reservation own = seniority_of(a);
    return is_overdue(a, &own);
}

bool reservation_exists(const struct attempt *a)
{
    return own_slot(a) < MAX_RESERVATIONS;
}

/* Holds the nodes where the members would fit after waiting for the fewest tasks. */
static stow_status hold_closest_nodes(struct attempt *a, int64_t expiry)
{
    struct cluster *cluster = a->tree->cluster;
    struct transaction transaction = transaction_begin(cluster);
    stow_status status = attempt_run(a, ATTEMPT_BY_WAITING);
    transaction_rollback(cluster, transaction);
    TRY(status);
    EACH_IN (i, &a->placed)
        TRY(move_hold_node(cluster, &a->placed.at[i], expiry));
    return STOW_OK;
}

/* Makes a reservation in one of the set of slots `juniors`. If that succeeds, the reservations in
 * all of them are dropped, and try again later. */
static stow_status make_reservation(struct attempt *a, struct reservation own, uint64_t juniors,
                                    bool *changed)
{
    size_t slot = (size_t)__builtin_ctzll(juniors);
    struct cluster *cluster = a->tree->cluster;
    const struct obstacle obstacle = a->obstacle;
    bool displaced = false;
    struct transaction all = transaction_begin(cluster);
    stow_status status = drop_slots(cluster, juniors, &displaced);
    if (status == STOW_OK)
        status = hold_closest_nodes(a, expiry_of(&own, slot));
    own.holds = a->placed.count;
    a->obstacle = obstacle;
    a->placed.count = a->evicted.count = 0;
    if (status != STOW_OK || !own.holds) {
        transaction_rollback(cluster, all);
        return status;
    }
    transaction_commit(cluster);
    a->tree->reservations[slot] = own;
    a->tree->version++;
    *changed |= displaced;
    return STOW_OK;
}

static size_t most_junior_slot(const struct queue_tree *tree, uint64_t slots)
{
    size_t last = (size_t)__builtin_ctzll(slots);
    for (size_t i = last + 1; i < MAX_RESERVATIONS; i++)
        if (slots & BIT(i) && is_senior(&tree->reservations[last], &tree->reservations[i]))
            last = i;
    return last;
}

/* An entitled junior would lose all the room that it has gathered, so it is displaced only if there
 * is no other slot or no other node. `holds` counts the holds in each slot. */
static stow_status reserve_before_juniors(struct attempt *a, struct reservation own,
                                          const size_t *holds, bool *changed)
{
    uint64_t usable = 0, entitled = 0;
    for (size_t i = 0; i < MAX_RESERVATIONS; i++) {
        usable |= !holds[i] || is_senior(&own, &a->tree->reservations[i]) ? BIT(i) : 0;
        entitled |= holds[i] && a->tree->reservations[i].is_entitled ? BIT(i) : 0;
    }
    for (;;) {
        if (usable & ~entitled)
            TRY(make_reservation(a, own, usable & ~entitled, changed));
        if (reservation_exists(a) || !(usable & entitled))
            return STOW_OK;
        entitled &= ~BIT(most_junior_slot(a->tree, usable & entitled));
    }
}

static void wake_to_renew(struct queue_tree *tree, int64_t time)
{
    if (!tree->policy.renews_lazily)
        queue_tree_wake_by(tree, time);
}

stow_status reservation_make_if_due(struct attempt *a, bool *changed)
{
    struct queue_tree *tree = a->tree;
    const struct cluster *cluster = tree->cluster;
    struct reservation own = seniority_of(a);
    if (!is_overdue(a, &own))
        return reservation_cancel(a, changed);
    if (a->obstacle.kind == OBSTACLE_LIMIT && a->obstacle.queue != &tree->root)
        own.blocked_by = a->obstacle.queue;
    size_t holds[MAX_RESERVATIONS + 1] = {0}, slot = own_slot(a);
    EACH_IN (i, &cluster->holders)
        holds[slot_of(cluster, task_at(cluster, cluster->holders.at[i]))]++;
    int64_t wait = tree->policy.reserve_after, period = wait != NEVER && wait > 1 ? wait : 60;
    own.is_entitled =
        attempt_is_entitled(a, slot < MAX_RESERVATIONS && tree->reservations[slot].is_entitled);
    if (slot < MAX_RESERVATIONS) {
        struct reservation *old = &tree->reservations[slot];
        *changed |= own.blocked_by && !old->blocked_by;
        old->blocked_by = own.blocked_by;
        if (holds[slot] == old->holds && old->is_entitled == own.is_entitled &&
            old->made_at + period > cluster->now) {
            wake_to_renew(tree, old->made_at + period);
            return STOW_OK;
        }
        TRY(reservation_cancel(a, changed));
        holds[slot] = 0;
    }
    TRY(reserve_before_juniors(a, own, holds, changed));
    if (reservation_exists(a))
        wake_to_renew(tree, cluster->now + period);
    return STOW_OK;
}

/* Returns whether the holder would take its queue beyond what the queue deserves. Where nothing is
 * reclaimed, a queue's only job does not count as borrowing. */
static bool is_borrower(const struct job *job, const struct task *holder)
{
    return (job->tree->policy.reclaims || job->entity.parent->running > 1) &&
           !limits_within_deserved(job, holder->group->spec->requests, 0);
}

/* Returns whether the holder's reservation must not block the attempt. If `own` is NULL, it checks
 * only the reasons that hold even for an attempt that borrows. */
static bool must_yield(const struct attempt *a, const struct reservation *own, task_id holder)
{
    const struct task *task = task_at(a->tree->cluster, holder);
    const struct job *job = queue_tree_job_of(a->tree, holder);
    if (slot_of(a->tree->cluster, task) == MAX_RESERVATIONS)
        return false;
    if (job_is_partly_running(a->job))
        return job != a->job;
    if (!task->owner)
        return false;
    const struct reservation *other = &a->tree->reservations[slot_of(a->tree->cluster, task)];
    bool is_same_queue = job->entity.parent == a->job->entity.parent;
    if (other->is_entitled && is_same_queue && a->members.at[0].priority > other->priority)
        return slot_of(a->tree->cluster, task) != own_slot(a);
    bool yields =
        !own ? !other->is_entitled && other->blocked_by && !job_is_under(a->job, other->blocked_by)
        : is_same_queue
            ? is_senior_in_queue(own, other) && slot_of(a->tree->cluster, task) != own_slot(a)
            : !other->is_entitled && is_borrower(job, task);
    /* A task that is nominated to the node may have evicted extra victims to leave room for this
     * hold. */
    return yields && !node_has_other_nomination(a->job, a->members.at[0].task, task->held_node);
}

static stow_status suspend(struct attempt *a, const struct reservation *own,
                           struct move_list *suspended)
{
    struct cluster *cluster = a->tree->cluster;
    size_t before = suspended->count;
    EACH_IN (i, &cluster->holders) {
        task_id id = cluster->holders.at[i];
        const struct task *task = task_at(cluster, id);
        if (must_yield(a, own, id) &&
            !vec_push(suspended, (struct move){id, task->held_node, task_held_grants(cluster, id),
                                               (task_id)slot_of(cluster, task)}))
            return STOW_ENOMEM;
    }
    for (size_t i = before; i < suspended->count; i++)
        TRY(task_hold(cluster, suspended->at[i].task, NO_NODE, 0));
    return STOW_OK;
}

stow_status reservations_suspend(struct attempt *a, struct move_list *suspended)
{
    struct cluster *cluster = a->tree->cluster;
    const struct amount *requests = task_spec(cluster, a->members.at[0].task)->requests;
    int times = a->is_gang ? (int)a->job->def.min_members : 1;
    suspended->count = 0;
    if (!cluster->holders.count)
        return STOW_OK;
    if (a->tree->policy.preemption != PREEMPT_ANYWHERE &&
        limits_within_deserved_ignoring_holds(a->job, requests, times)) {
        struct reservation own = seniority_of(a);
        TRY(suspend(a, &own, suspended));
        if (!limits_within_deserved(a->job, requests, times)) {
            TRY(reservations_restore(a, suspended));
            suspended->count = 0;
        }
    }
    return suspend(a, NULL, suspended);
}

static stow_status still_fits(struct cluster *cluster, const struct move *hold, bool *out)
{
    struct task_class *class;
    TRY(task_class_of(cluster, hold->task, &class));
    TRY(fits_with_holds(cluster, class, hold->task, hold->node, out));
    *out &= !hold->grants;
    return STOW_OK;
}

stow_status reservations_restore(const struct attempt *a, const struct move_list *suspended)
{
    EACH_IN (i, suspended) {
        bool is_taken = false;
        for (size_t p = 0; a->evicted.count && p < a->placed.count; p++)
            is_taken |= a->placed.at[p].node == suspended->at[i].node;
        /* A nominated task is placed again in each round. If it dropped a hold that it can live
         * with, that would be made again each time, and displace others. */
        bool is_kept = !is_taken;
        if (is_taken)
            TRY(still_fits(a->tree->cluster, &suspended->at[i], &is_kept));
        size_t slot = suspended->at[i].preemptor;
        if (is_kept)
            TRY(move_hold_node(a->tree->cluster, &suspended->at[i],
                               expiry_of(&a->tree->reservations[slot], slot)));
    }
    return STOW_OK;
}
