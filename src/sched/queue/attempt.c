/* Places an attempt's members one after another. Each try is a transaction, and so is each member
 * within it, so that a failure at either level leaves no trace. */
#include "sched/queue/attempt.h"

#include "base/core/error.h"
#include "sched/engine/choose.h"
#include "sched/engine/transaction.h"
#include "sched/queue/emulation.h"
#include "sched/queue/pending.h"
#include "sched/queue/placeholder.h"
#include "sched/queue/reprieve.h"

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
    a->is_gang = job_is_forming(job);
    a->members.count = a->placed.count = a->evicted.count = a->displaced.count = 0;
    a->obstacle.kind = NO_OBSTACLE;
    a->was_reordered = false;
    if (a->is_gang)
        TRY(gather_gang(a));
    else if (!vec_push(&a->members, pending_task_of(a->tree->cluster, task)))
        return STOW_ENOMEM;
    if (!a->obstacle.kind)
        limits_block_start(job, &a->obstacle);
    return STOW_OK;
}

static stow_status unbind_victim(struct attempt *a, struct move move)
{
    struct cluster *cluster = a->tree->cluster;
    move.node = task_at(cluster, move.task)->node;
    move.grants = task_grants(cluster, move.task);
    if (!vec_push(&a->evicted, move))
        return STOW_ENOMEM;
    TRY(victim_spend_budgets(cluster, move.task, 1));
    return task_unbind(cluster, move.task);
}

/* Returns whether the attempt needs the queue tree's victim strategy. kube-scheduler's is used
 * where it is enough, because its cached costs stay valid from one task to the next. */
static bool uses_queue_strategy(const struct attempt *a)
{
    return (!a->job->def.uses_kube_scheduler &&
            (a->tree->job_count || a->tree->policy.preemption != PREEMPT_ANYWHERE)) ||
           a->mode == ATTEMPT_BY_WAITING;
}

/* Evicts a victim, and the rest of its gang if the gang would fall below its minimum. */
static stow_status evict(struct attempt *a, task_id victim, task_id preemptor)
{
    const struct cluster *cluster = a->tree->cluster;
    if (task_at(cluster, victim)->node == NO_NODE) /* it was evicted with its gang */
        return STOW_OK;
    struct move move = {victim, .preemptor = preemptor,
                        .reason = uses_queue_strategy(a)
                                      ? preemptor_reason_for(&a->preemptor, victim)
                                      : EVICT_BY_PRIORITY};
    a->voters |= a->preemptor.voters;
    struct job *job = queue_tree_job_of(a->tree, victim);
    if (a->mode == ATTEMPT_BY_WAITING || !(uses_queue_strategy(a) || job->def.is_evicted_whole) ||
        !victim_takes_whole_gang(task_at(cluster, victim)))
        return unbind_victim(a, move);
    EACH_MEMBER (id, job) {
        move.task = id;
        if (task_at(cluster, id)->node != NO_NODE && !task_at(cluster, id)->terminating)
            TRY(unbind_victim(a, move));
    }
    EACH_IN (i, &a->evicted)
        a->evicted.at[i].goes_with_gang |=
            queue_tree_job_of(a->tree, a->evicted.at[i].task) == job &&
            a->evicted.at[i].reason != EVICT_ALREADY_TERMINATING;
    return STOW_OK;
}

/* Makes the task a candidate if it may be evicted and uses the resource that is at its limit. */
static stow_status add_candidate(struct attempt *a, task_id id)
{
    const struct cluster *cluster = a->tree->cluster;
    if (task_at(cluster, id)->node == NO_NODE ||
        !amounts_value(task_spec(cluster, id)->requests, a->obstacle.resource))
        return STOW_OK;
    struct victim victim = victim_of_task(cluster, id);
    return !preemptor_may_evict(&a->preemptor, &victim) || vec_push(&a->candidates, victim)
               ? STOW_OK
               : STOW_ENOMEM;
}

static stow_status add_candidates_under(struct attempt *a, const struct queue *queue)
{
    EACH_CHILD (child, queue) {
        if (!child->is_job)
            TRY(add_candidates_under(a, (const struct queue *)child));
        else if (((const struct job *)child)->placed_or_holding)
            EACH_MEMBER (id, (const struct job *)child)
                TRY(add_candidate(a, id));
    }
    return STOW_OK;
}

/* Evicts the least important tasks under the obstacle's queue, from any node, until the task is
 * within that limit. Sets `*made` if that succeeds. */
static stow_status make_room_in_queue(struct attempt *a, task_id task, bool *made)
{
    const struct obstacle blocking = a->obstacle;
    a->candidates.count = 0;
    /* At the root, the obstacle is room held for other jobs' minimums. Room freed for that could
     * not be held for this task on any node, so a victim would just take it back. */
    if (blocking.queue != &a->tree->root)
        TRY(add_candidates_under(a, blocking.queue));
    for (*made = false; !*made && a->candidates.count;) {
        struct victim *least = a->candidates.at;
        for (struct victim *other = least; other < a->candidates.at + a->candidates.count; other++)
            least = victim_is_more_important(least, other) ? other : least;
        struct victim victim = *least;
        struct eviction_cost cost;
        *least = a->candidates.at[--a->candidates.count];
        if (task_at(a->tree->cluster, victim.task)->node == NO_NODE ||
            preemptor_find_veto(&a->preemptor, &victim, 1, &cost) == 0)
            continue;
        TRY(evict(a, victim.task, task));
        *made = !limits_block_task(a->tree, task, COUNT_ALL, &a->obstacle) ||
                a->obstacle.queue != blocking.queue || a->obstacle.resource != blocking.resource;
    }
    a->obstacle = blocking;
    return STOW_OK;
}

/* Finds the key and the cache slot for this search for victims. If the search fails, so will the
 * search for the next task with the same key. Sets `*slot` to NULL if the result depends on more
 * than the key. */
static stow_status find_failed_search_slot(struct attempt *a, task_id task,
                                           struct failed_search *key, struct failed_search **slot)
{
    struct queue_tree *tree = a->tree;
    struct task_class *class;
    *slot = NULL;
    if (a->placed.count || a->evicted.count || a->job->placed_or_holding ||
        !tree->cluster->node_count || task_at(tree->cluster, task)->held_node != NO_NODE ||
        pending_was_evicted(tree, task) ||
        (tree->policy.blocking == BACKFILLS_AROUND_BLOCKED && tree->cluster->holders.count) ||
        (queue_tree_emulation(tree) && queue_tree_emulation(tree)->prepare &&
         tree->cluster->holders.count))
        return STOW_OK;
    TRY(task_class_of(tree->cluster, task, &class));
    const struct sched_entity *entity =
        a->job->def.caps || (a->job->def.minimum && !a->job->def.emulation)
            ? &a->job->entity
            : &a->job->entity.parent->entity;
    /* The two low bits of `version` say whether the job is emulated, and whether the attempt only
     * waits. */
    *key = (struct failed_search){class, entity, tree->cluster->cache.generation,
                                  4 * tree->version + (job_emulation(a->job) ? 2 : 0) +
                                      (a->mode == ATTEMPT_BY_WAITING)};
    *slot =
        &tree->failed_searches[(MAP_KEY(class) / 64 * 31 + entity->serial * 4 + key->version % 4) %
                               FAILED_SEARCH_SLOTS];
    return STOW_OK;
}

static stow_status displace_lower_priority_holders(struct attempt *a, task_id task, node_id node)
{
    struct cluster *cluster = a->tree->cluster;
    for (task_id holder; (holder = preempt_displaced_holder(cluster, task, node)) != NO_TASK;) {
        if (!vec_push(&a->displaced, holder))
            return STOW_ENOMEM;
        TRY(task_hold(cluster, holder, NO_NODE, 0));
    }
    return STOW_OK;
}

/* Evicts tasks to make room for this one, first within the queues' limits and then on a node.
 * Leaves the node in `a->decision`. */
static stow_status make_room(struct attempt *a, task_id task)
{
    struct cluster *cluster = a->tree->cluster;
    struct victim_strategy *strategy = uses_queue_strategy(a) ? &a->preemptor.strategy : NULL;
    bool goes_on = true;
    while (a->obstacle.kind == OBSTACLE_LIMIT) {
        TRY(make_room_in_queue(a, task, &goes_on));
        if (!goes_on)
            return STOW_OK;
        if (!limits_block_task(a->tree, task, COUNT_ALL, &a->obstacle)) {
            a->obstacle = (struct obstacle){OBSTACLE_NODES, task};
            TRY(choose_node(cluster, task, &a->decision.node));
        }
    }
    if (a->decision.node != NO_NODE)
        return STOW_OK;
    TRY(preempt_find_with(cluster, task, strategy, &a->decision));
    /* The queue tree's strategy checked the victims from the least important up, so they are
     * evicted in that order. */
    size_t count = a->decision.victims.count;
    for (size_t i = 0; i < count; i++)
        TRY(evict(a, a->decision.victims.at[strategy ? count - 1 - i : i], task));
    return count && a->mode == ATTEMPT_BY_EVICTING
               ? displace_lower_priority_holders(a, task, a->decision.node)
               : STOW_OK;
}

/* Finds a node for one member, evicting if the mode allows it. Leaves the node in `a->decision`, or
 * else sets the obstacle. */
static stow_status find_node(struct attempt *a, task_id task)
{
    struct queue_tree *tree = a->tree;
    a->decision.node = NO_NODE;
    if (!limits_block_task(tree, task, a->mode == ATTEMPT_BY_WAITING ? COUNT_OWN_JOB : COUNT_ALL,
                           &a->obstacle)) {
        TRY(choose_node(tree->cluster, task, &a->decision.node));
        if (a->decision.node != NO_NODE)
            return STOW_OK;
        a->obstacle = (struct obstacle){OBSTACLE_NODES, task};
    }
    if (a->mode == ATTEMPT_WITHOUT_EVICTING ||
        (a->mode == ATTEMPT_BY_WAITING && a->obstacle.kind == OBSTACLE_LIMIT))
        return STOW_OK;
    if (!uses_queue_strategy(a))
        return make_room(a, task);
    bool may_succeed;
    struct failed_search key, *slot = NULL;
    TRY(preemptor_begin(&a->preemptor, tree, task, a->mode == ATTEMPT_BY_WAITING, a->serial,
                        &may_succeed));
    if (may_succeed)
        TRY(find_failed_search_slot(a, task, &key, &slot));
    if (!may_succeed || (slot && memcmp(slot, &key, sizeof key) == 0))
        return STOW_OK;
    TRY(make_room(a, task));
    if (slot && a->decision.node == NO_NODE)
        *slot = key;
    return STOW_OK;
}

static stow_status place(struct attempt *a, task_id task, bool *placed)
{
    struct cluster *cluster = a->tree->cluster;
    size_t evicted = a->evicted.count, displaced = a->displaced.count;
    struct transaction member = transaction_begin(cluster);
    stow_status status = a->is_gang ? STOW_OK : placeholder_replace(a->tree, task);
    if (status == STOW_OK)
        status = find_node(a, task);
    *placed = status == STOW_OK && a->decision.node != NO_NODE;
    if (!*placed) {
        a->evicted.count = evicted;
        a->displaced.count = displaced;
        transaction_rollback(cluster, member);
        return status;
    }
    status = task_assign(cluster, task, a->decision.node);
    if (status == STOW_OK &&
        !vec_push(&a->placed, (struct move){task, a->decision.node, task_grants(cluster, task)}))
        status = STOW_ENOMEM;
    return transaction_end(cluster, member, status);
}

stow_status tasks_schedule_alike(struct cluster *cluster, task_id a, task_id b, bool *out)
{
    const struct task *x = task_at(cluster, a), *y = task_at(cluster, b);
    *out = x->group->spec == y->group->spec && x->group->time_limit == y->group->time_limit &&
           x->held_node == NO_NODE && y->held_node == NO_NODE;
    if (!*out || x->group == y->group || !cluster->node_count)
        return STOW_OK;
    struct task_class *first, *second;
    TRY(task_class_of(cluster, a, &first));
    uint64_t generation = cluster->cache.generation;
    TRY(task_class_of(cluster, b, &second));
    *out = first == second && generation == cluster->cache.generation;
    return STOW_OK;
}

static bool is_any_role_below_minimum(const struct job *job)
{
    EACH_IN (i, &job->roles)
        if (role_is_below_minimum(job->roles.at[i]))
            return true;
    return false;
}

/* Places members until the gang has its minimum, starting with the roles that are below theirs. A
 * member may fit only after a later one is placed, so passes repeat while they make progress. */
static stow_status place_gang(struct attempt *a)
{
    struct cluster *cluster = a->tree->cluster;
    task_id failed = NO_TASK; /* the last member to fail, if none has been placed since */
    for (size_t before = SIZE_MAX; before != a->placed.count;) {
        before = a->placed.count;
        bool only_roles_below_minimum = !a->is_single_pass && is_any_role_below_minimum(a->job);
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
            TRY(place(a, task, &placed));
            failed = placed ? NO_TASK : task;
        }
        if (a->is_single_pass)
            break;
    }
    return STOW_OK;
}

static bool do_reasons_still_hold(const struct attempt *a)
{
    const struct spec *checked = NULL;
    EACH_IN (p, &a->placed) {
        const struct spec *spec = task_spec(a->tree->cluster, a->placed.at[p].task);
        for (size_t v = 0; spec != checked && v < a->evicted.count; v++)
            if (!evict_reason_still_holds(a->job, spec, a->evicted.at[v].task,
                                          a->evicted.at[v].reason))
                return false;
        checked = spec;
    }
    return true;
}

/* Places the members inside the caller's transaction, and sets the obstacle if that fails. */
static stow_status place_all(struct attempt *a, enum attempt_mode mode)
{
    bool placed = false;
    a->mode = mode;
    a->serial = ++a->tree->serial;
    a->placed.count = a->evicted.count = a->displaced.count = a->voters = 0;
    const struct emulation *emulation = a->tree->policy.emulation;
    if (emulation && emulation->prepare)
        TRY(emulation->prepare(emulation->context, a));
    TRY(a->is_gang ? place_gang(a) : place(a, a->members.at[0].task, &placed));
    if (a->is_gang ? job_is_below_minimum(a->job) : !placed)
        return STOW_OK;
    a->obstacle.kind = NO_OBSTACLE;
    if (mode != ATTEMPT_BY_EVICTING || !a->evicted.count || !uses_queue_strategy(a))
        return STOW_OK;
    TRY(reprieve_needless_victims(a));
    if (!do_reasons_still_hold(a))
        a->obstacle = (struct obstacle){OBSTACLE_NODES, a->placed.at[a->placed.count - 1].task};
    return STOW_OK;
}

static stow_status try_once(struct attempt *a, enum attempt_mode mode)
{
    struct cluster *cluster = a->tree->cluster;
    struct transaction all = transaction_begin(cluster);
    stow_status status = place_all(a, mode);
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

stow_status attempt_run(struct attempt *a, enum attempt_mode mode)
{
    const struct cluster *cluster = a->tree->cluster;
    bool is_mixed = false;
    a->fitted = 0;
    EACH_IN (i, &a->members)
        is_mixed |=
            task_spec(cluster, a->members.at[i].task) != task_spec(cluster, a->members.at[0].task);
    if (job_emulation(a->job) && a->is_gang && (is_mixed || a->job->roles.count > 1)) {
        TRY(try_as_emulated(a, mode));
        if (!a->obstacle.kind)
            return STOW_OK;
    }
    if (!is_mixed)
        return try_once(a, mode);
    /* Small members may scatter over the nodes that large members need, which fails or evicts
     * needlessly. So try both orders without evicting, and only then with. */
    for (int pass = 0; pass < (mode == ATTEMPT_WITHOUT_EVICTING ? 2 : 4); pass++) {
        sort_members(a, pass % 2);
        TRY(try_once(a, pass < 2 ? ATTEMPT_WITHOUT_EVICTING : mode));
        if (!a->obstacle.kind)
            break;
    }
    sort_members(a, false);
    return STOW_OK;
}

stow_status attempt_run_partial(struct attempt *a)
{
    return place_all(a, ATTEMPT_WITHOUT_EVICTING);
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
