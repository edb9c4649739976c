/* Each member is a transaction of its own, so that a member that fails leaves no trace. */
#include "sched/queue/member.h"

#include "base/core/error.h"
#include "sched/engine/choose.h"
#include "sched/engine/transaction.h"
#include "sched/queue/domain_score.h"
#include "sched/queue/emulation.h"
#include "sched/queue/pending.h"
#include "sched/queue/placeholder.h"
#include "sched/queue/planned_node.h"
#include "sched/queue/reprieve.h"
#include "sched/queue/victim_bound.h"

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
    const struct sched_entity *entity = a->job->def.caps || job_eviction_rules(a->job) ||
                                                (a->job->def.minimum && !a->job->def.emulation)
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

static stow_status choose(struct attempt *a, task_id task, const uint64_t *among)
{
    if (a->job->def.scoring)
        return domain_score_choose(a, task, among, &a->decision.node);
    if (among)
        return choose_node_among(a->tree->cluster, task, among, &a->decision.node);
    if (a->planned_nodes) {
        TRY(planned_node_find(a->tree->cluster, a->planned_nodes, task, &a->decision.node));
        if (a->decision.node != NO_NODE)
            return STOW_OK;
    }
    return choose_node(a->tree->cluster, task, &a->decision.node);
}

/* Evicts tasks to make room for this one, first within the queues' limits and then on a node.
 * Leaves the node in `a->decision`. */
static stow_status make_room(struct attempt *a, task_id task, const uint64_t *among)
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
            TRY(choose(a, task, among));
        }
    }
    if (a->decision.node != NO_NODE)
        return STOW_OK;
    TRY(preempt_find_among(cluster, task, strategy, among, &a->decision));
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
static stow_status find_node(struct attempt *a, task_id task, const uint64_t *among)
{
    struct queue_tree *tree = a->tree;
    a->decision.node = NO_NODE;
    if (!limits_block_task(tree, task, a->mode == ATTEMPT_BY_WAITING ? COUNT_OWN_JOB : COUNT_ALL,
                           &a->obstacle)) {
        TRY(choose(a, task, among));
        if (a->decision.node != NO_NODE)
            return STOW_OK;
        a->obstacle = (struct obstacle){OBSTACLE_NODES, task};
    }
    if (a->mode == ATTEMPT_WITHOUT_EVICTING ||
        (a->mode == ATTEMPT_BY_WAITING && a->obstacle.kind == OBSTACLE_LIMIT))
        return STOW_OK;
    if (!uses_queue_strategy(a))
        return make_room(a, task, among);
    bool may_succeed;
    struct failed_search key, *slot = NULL;
    TRY(preemptor_begin(&a->preemptor, tree, task, a->mode == ATTEMPT_BY_WAITING, a->serial,
                        &may_succeed));
    victim_bound_attach(&a->preemptor);
    if (may_succeed && !among && !a->topology)
        TRY(find_failed_search_slot(a, task, &key, &slot));
    if (!may_succeed || (slot && memcmp(slot, &key, sizeof key) == 0))
        return STOW_OK;
    TRY(make_room(a, task, among));
    if (slot && a->decision.node == NO_NODE)
        *slot = key;
    return STOW_OK;
}

stow_status member_may_evict_on(struct attempt *a, task_id task, const node_id *nodes, size_t count,
                                bool *out)
{
    *out = !uses_queue_strategy(a);
    bool may_succeed = false;
    if (!*out)
        TRY(preemptor_begin(&a->preemptor, a->tree, task, a->mode == ATTEMPT_BY_WAITING, a->serial,
                            &may_succeed));
    for (size_t i = 0; may_succeed && !*out && i < count; i++)
        EACH_TASK_ON (id, a->tree->cluster, nodes[i])
            *out = *out || preemptor_reason_for(&a->preemptor, id) != EVICT_NOT_ALLOWED;
    return STOW_OK;
}

stow_status member_assign(struct attempt *a, task_id task, node_id node)
{
    TRY(task_assign(a->tree->cluster, task, node));
    return vec_push(&a->placed, (struct move){task, node, task_grants(a->tree->cluster, task)})
               ? STOW_OK
               : STOW_ENOMEM;
}

stow_status member_place(struct attempt *a, task_id task, const uint64_t *among, bool *placed)
{
    struct cluster *cluster = a->tree->cluster;
    size_t evicted = a->evicted.count, displaced = a->displaced.count;
    struct transaction member = transaction_begin(cluster);
    stow_status status = a->is_gang ? STOW_OK : placeholder_replace(a->tree, task);
    if (status == STOW_OK)
        status = find_node(a, task, among);
    *placed = status == STOW_OK && a->decision.node != NO_NODE;
    if (!*placed) {
        a->evicted.count = evicted;
        a->displaced.count = displaced;
        transaction_rollback(cluster, member);
        return status;
    }
    return transaction_end(cluster, member, member_assign(a, task, a->decision.node));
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

stow_status task_only_conflicts(struct cluster *cluster, task_id task, bool *out)
{
    struct task_class *class;
    TRY(task_class_of(cluster, task, &class));
    *out = true;
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        struct copy_limit limit = {0};
        *out &= !f->relative || (f->limit_copies && f->limit_copies(f, cluster, &limit) &&
                                 limit.counter && !limit.is_above_lowest);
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

stow_status members_settle_victims(struct attempt *a, bool *are_justified)
{
    *are_justified = true;
    if (a->mode != ATTEMPT_BY_EVICTING || !a->evicted.count || !uses_queue_strategy(a))
        return STOW_OK;
    TRY(reprieve_needless_victims(a));
    *are_justified = do_reasons_still_hold(a);
    return STOW_OK;
}

bool members_are_mixed(const struct attempt *a)
{
    const struct cluster *cluster = a->tree->cluster;
    EACH_IN (i, &a->members)
        if (task_spec(cluster, a->members.at[i].task) != task_spec(cluster, a->members.at[0].task))
            return true;
    return false;
}
