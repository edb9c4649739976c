/* Places an attempt's members one after another. Each try is a transaction, so that a failure
 * leaves no trace. */
#include "sched/queue/attempt.h"

#include "base/core/error.h"
#include "sched/engine/transaction.h"
#include "sched/queue/affinity_topology.h"
#include "sched/queue/domain_search.h"
#include "sched/queue/emulation.h"
#include "sched/queue/member.h"
#include "sched/queue/parts.h"
#include "sched/queue/pending.h"
#include "sched/queue/placeholder.h"

/* Sets the obstacle if the job, or one of its roles, has too few members to reach its minimum. */
static void check_members(struct attempt *a)
{
    const struct job *job = a->job;
    const struct cluster *cluster = a->tree->cluster;
    size_t have = job->staying + job->finished + a->members.count;
    if (have < job->def.min_members)
        a->obstacle =
            (struct obstacle){OBSTACLE_MEMBERS, .have = (wide)have, .need = job->def.min_members};
    EACH_IN (i, &job->roles) {
        const struct role *role = job->roles.at[i];
        have = role->staying + role->finished;
        for (size_t m = 0; have < role->min_members && m < a->members.count; m++)
            have += task_role(task_at(cluster, a->members.at[m].task)) == role;
        if (have < role->min_members) {
            a->obstacle = (struct obstacle){OBSTACLE_MEMBERS, .role = role, .have = (wide)have,
                                            .need = role->min_members};
            return;
        }
    }
}

static stow_status gather_gang(struct attempt *a)
{
    const struct cluster *cluster = a->tree->cluster;
    TRY(placeholders_update(a->job));
    EACH_MEMBER (id, a->job) {
        if ((pending_contains(a->tree, id) || task_is_placeholder(task_at(cluster, id))) &&
            !vec_push(&a->members, pending_task_of(cluster, id)))
            return STOW_ENOMEM;
    }
    vec_sort(&a->members, pending_task_compare);
    check_members(a);
    return STOW_OK;
}

stow_status attempt_prepare(struct attempt *a, struct job *job, task_id task)
{
    a->job = job;
    a->topology = job->def.topology;
    /* The first member chooses the domain for all, and parts have minimums of their own. */
    a->is_gang = job_is_forming(job) || (a->topology && task != NO_TASK &&
                                         (!job->staying || a->topology->whole->subgroups));
    a->members.count = a->placed.count = a->evicted.count = a->displaced.count = 0;
    a->obstacle.kind = NO_OBSTACLE;
    a->was_reordered = a->was_gathered = a->is_undecided = false;
    if (a->is_gang)
        TRY(gather_gang(a));
    else if (!vec_push(&a->members, pending_task_of(a->tree->cluster, task)))
        return STOW_ENOMEM;
    if (!a->obstacle.kind)
        limits_block_start(job, &a->obstacle);
    return STOW_OK;
}

/* Places members until the gang has its minimum, starting with the roles that are below theirs. A
 * member may fit only after a later one is placed, so passes repeat while they make progress. */
static stow_status place_gang(struct attempt *a)
{
    struct cluster *cluster = a->tree->cluster;
    task_id failed = NO_TASK; /* the last member to fail, if none has been placed since */
    for (size_t before = SIZE_MAX; before != a->placed.count;) {
        before = a->placed.count;
        bool only_roles_below_minimum = !a->is_single_pass && job_has_role_below_minimum(a->job);
        for (size_t i = 0; i < a->members.count && job_is_below_minimum(a->job); i++) {
            task_id task = a->members.at[i].task;
            bool would_fail = false, placed;
            if (task_at(cluster, task)->node != NO_NODE ||
                (only_roles_below_minimum &&
                 !role_is_below_minimum(task_role(task_at(cluster, task)))))
                continue;
            if (failed != NO_TASK)
                TRY(tasks_schedule_alike(cluster, failed, task, &would_fail));
            if (would_fail)
                continue;
            TRY(member_place(a, task, NULL, &placed));
            failed = placed ? NO_TASK : task;
        }
        if (a->is_single_pass)
            break;
    }
    return STOW_OK;
}

/* Places the members inside the caller's transaction, and sets the obstacle if that fails. */
static stow_status place_all(struct attempt *a, enum attempt_mode mode, bool explains)
{
    bool placed = false;
    a->mode = mode;
    a->serial = ++a->tree->serial;
    a->placed.count = a->evicted.count = a->displaced.count = a->voters = 0;
    const struct emulation *emulation = a->tree->policy.emulation;
    if (emulation && emulation->prepare)
        TRY(emulation->prepare(emulation->context, a));
    if (a->topology)
        return domain_search_run(a, explains);
    TRY(a->is_gang ? place_gang(a) : member_place(a, a->members.at[0].task, NULL, &placed));
    if (a->is_gang ? job_is_below_minimum(a->job) : !placed)
        return STOW_OK;
    a->obstacle.kind = NO_OBSTACLE;
    if (a->evicted.count)
        TRY(members_settle_victims(a, &placed));
    if (a->evicted.count && !placed)
        a->obstacle = (struct obstacle){OBSTACLE_NODES, a->placed.at[a->placed.count - 1].task};
    return STOW_OK;
}

static stow_status try_once(struct attempt *a, enum attempt_mode mode)
{
    struct cluster *cluster = a->tree->cluster;
    struct transaction all = transaction_begin(cluster);
    stow_status status = place_all(a, mode, false);
    if (status == STOW_OK && !a->obstacle.kind) {
        transaction_commit(cluster);
        return STOW_OK;
    }
    transaction_rollback(cluster, all);
    a->fitted = a->placed.count > a->fitted ? a->placed.count : a->fitted;
    a->placed.count = a->evicted.count = a->displaced.count = 0;
    return status;
}

/* Sorts the members into their usual order or, with `by_size`, the largest first. */
static void sort_members(struct attempt *a, bool by_size)
{
    const struct cluster *cluster = a->tree->cluster;
    EACH_IN (i, &a->members) {
        struct pending_task *member = &a->members.at[i];
        const struct amount *requests = task_spec(cluster, member->task)->requests;
        double size = 0;
        *member = pending_task_of(cluster, member->task);
        EACH_AMOUNT (r, requests) {
            wide whole = cluster->resources.at[requests[r].resource]->total_capacity;
            size += requests[r].value < whole ? (double)requests[r].value / (double)whole : 1;
        }
        member->priority = by_size ? (int64_t)(size * 0x1p50) : member->priority;
    }
    vec_sort(&a->members, pending_task_compare);
}

/* Tries the members in the emulated scheduler's order, first without evicting. */
static stow_status try_as_emulated(struct attempt *a, enum attempt_mode mode)
{
    a->is_single_pass = job_emulation(a->job)->tries_members_once;
    stow_status status = try_once(a, ATTEMPT_WITHOUT_EVICTING);
    if (status == STOW_OK && a->obstacle.kind && mode != ATTEMPT_WITHOUT_EVICTING)
        status = try_once(a, mode);
    a->is_single_pass = false;
    a->was_reordered = a->obstacle.kind;
    return status;
}

/* Gives a gang that has no topology the exact search of mixed_gang.h, over the whole cluster. */
static stow_status try_as_one_domain(struct attempt *a)
{
    struct atoms *atoms = &a->tree->cluster->atoms;
    const struct obstacle obstacle = a->obstacle;
    const struct job_topology *anywhere = job_topology_anywhere(atoms);
    TRY(atoms_check(atoms));
    a->topology = anywhere;
    stow_status status = try_once(a, ATTEMPT_WITHOUT_EVICTING);
    a->topology = NULL;
    a->obstacle = a->obstacle.kind ? obstacle : a->obstacle;
    return status;
}

/* Small members may scatter over the nodes that large members need, which fails or evicts
 * needlessly. So this tries both orders without evicting, and only then with. */
static stow_status try_both_orders(struct attempt *a, enum attempt_mode mode)
{
    const struct job *job = a->job;
    /* In the usual order, the members could settle for a higher tier than they need. */
    bool begins_by_size = a->topology && !job_emulation(job) &&
                          a->members.count + job->staying + job->finished <= job->def.min_members;
    for (int pass = 0; pass < (mode == ATTEMPT_WITHOUT_EVICTING ? 2 : 4); pass++) {
        sort_members(a, pass % 2 != begins_by_size);
        a->is_repeat = pass > 0;
        stow_status status = try_once(a, pass < 2 ? ATTEMPT_WITHOUT_EVICTING : mode);
        a->is_repeat = false;
        TRY(status);
        if (pass == 1 && a->obstacle.kind && !a->topology)
            TRY(try_as_one_domain(a));
        if (!a->obstacle.kind)
            break;
    }
    sort_members(a, false);
    return STOW_OK;
}

static stow_status try_orders(struct attempt *a, enum attempt_mode mode)
{
    bool is_mixed = members_are_mixed(a);
    a->is_undecided = false;
    if (job_emulation(a->job) && a->is_gang && !a->was_gathered &&
        (is_mixed || a->job->roles.count > 1 || (a->topology && a->topology->whole->subgroups))) {
        TRY(try_as_emulated(a, mode));
        if (!a->obstacle.kind)
            return STOW_OK;
    }
    return is_mixed ? try_both_orders(a, mode) : try_once(a, mode);
}

/* Tries a gang whose members have affinity to one another in every domain, unless it fits where its
 * first member's scores lead. An emulated scheduler would rather evict there. */
static stow_status try_gathered(struct attempt *a, enum attempt_mode mode,
                                const struct job_topology *topology)
{
    TRY(try_orders(a, job_emulation(a->job) ? mode : ATTEMPT_WITHOUT_EVICTING));
    if (!a->obstacle.kind)
        return STOW_OK;
    const struct obstacle obstacle = a->obstacle;
    a->topology = topology;
    a->was_gathered = true;
    stow_status status = try_orders(a, mode);
    a->topology = NULL;
    a->obstacle = a->obstacle.kind ? obstacle : a->obstacle;
    return status;
}

stow_status attempt_run(struct attempt *a, enum attempt_mode mode)
{
    const struct job_topology *for_affinity = NULL;
    a->fitted = 0;
    a->was_gathered = false;
    if (a->is_gang && !a->topology)
        TRY(affinity_topology_of(a, &for_affinity));
    return for_affinity ? try_gathered(a, mode, for_affinity) : try_orders(a, mode);
}

stow_status attempt_run_partial(struct attempt *a)
{
    return place_all(a, ATTEMPT_WITHOUT_EVICTING, true);
}

void attempt_free(struct attempt *a)
{
    vec_free(&a->members);
    vec_free(&a->placed);
    vec_free(&a->evicted);
    vec_free(&a->displaced);
    vec_free(&a->candidates);
    preemptor_free(&a->preemptor);
    decision_free(&a->decision);
}
