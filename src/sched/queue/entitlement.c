/* Compares what the senior jobs of a queue ask for with what the queue deserves. Entitlement must
 * not depend on holds, or two reservations could displace each other for ever. */
#include "sched/queue/entitlement.h"

#include "sched/engine/hold.h"
#include "sched/queue/order.h"

/* Returns how much of a resource the attempt would add to its job. */
static wide need_of(const struct attempt *a, int64_t resource)
{
    int64_t count = (int64_t)a->job->def.min_members - a->job->staying - a->job->finished;
    wide need = 0;
    for (size_t i = 0; i < a->members.count && (!i || (int64_t)i < count); i++)
        need +=
            amounts_value(task_spec(a->tree->cluster, a->members.at[i].task)->requests, resource);
    return need;
}

static wide demand_of_seniors(const struct job *job, int64_t resource)
{
    wide demand = 0;
    EACH_CHILD (child, job->entity.parent)
        if (child->is_job && job_is_senior((const struct job *)child, job))
            demand += entity_sum(child, resource, USAGE_DEMAND);
    return demand;
}

/* Returns whether the queue and its ancestors would be within what they deserve, if the queue used
 * this much. */
static bool is_deserved(const struct queue *queue, int64_t resource, wide amount)
{
    wide change = amount - usage_staying(entity_usage(&queue->entity, resource));
    for (; queue->entity.parent; queue = queue->entity.parent) {
        const struct resource_usage *usage = entity_usage(&queue->entity, resource);
        if (usage->deserved != UNSET && usage_staying(usage) + change > usage->deserved)
            return false;
    }
    return true;
}

/* An idle queue counts, since its next jobs would take the room that a reservation has gathered. */
static bool has_rivals(const struct queue *queue)
{
    for (; queue->entity.parent; queue = queue->entity.parent)
        if (queue->entity.parent->queue_count > 1)
            return true;
    return false;
}

bool attempt_is_entitled(const struct attempt *a, bool was_entitled)
{
    const struct queue_tree *tree = a->tree;
    struct queue *queue = a->job->entity.parent;
    /* Where priorities count between queues, a higher one passes every reservation. */
    if (tree->policy.preemption == PREEMPT_ANYWHERE || tree->policy.reclaim_respects_priority ||
        !has_rivals(queue))
        return false;
    queue->entitlement_checks =
        queue->checked_in_round == tree->rounds ? queue->entitlement_checks + 1 : 1;
    queue->checked_in_round = tree->rounds;
    if (queue->entitlement_checks > MAX_RESERVATIONS && !was_entitled)
        return false;
    bool deserves_any = false;
    EACH_OF (const struct resource_usage, own, a->job->entity.usages.at,
             a->job->entity.usages.count) {
        wide need = need_of(a, own->resource);
        if (!need || entity_usage(&queue->entity, own->resource)->deserved == UNSET)
            continue;
        if (!is_deserved(queue, own->resource,
                         demand_of_seniors(a->job, own->resource) + usage_staying(own) + need))
            return false;
        deserves_any = true;
    }
    return deserves_any;
}

/* Returns the job if the task has a firm reservation, and is senior to the attempt in its queue. */
static const struct job *entitled_senior(const struct attempt *a, task_id holder)
{
    const struct job *job = queue_tree_job_of(a->tree, holder);
    return job->entity.parent == a->job->entity.parent && job_is_senior(job, a->job) &&
                   task_hold_is_firm(a->tree->cluster, task_at(a->tree->cluster, holder))
               ? job
               : NULL;
}

static bool has_something_to_reclaim(const struct queue *queue)
{
    for (; queue->entity.parent; queue = queue->entity.parent)
        if (queue_has_overused_sibling(queue))
            return true;
    return false;
}

void entitlement_check_junior(struct attempt *a)
{
    const struct cluster *cluster = a->tree->cluster;
    const struct queue *queue = a->job->entity.parent;
    if (a->obstacle.kind || !a->tree->policy.reclaims || !cluster->holders.count ||
        job_is_partly_running(a->job) ||
        task_is_nominated(cluster, task_at(cluster, a->members.at[0].task)))
        return;
    EACH_OF (const struct resource_usage, usage, queue->entity.usages.at,
             queue->entity.usages.count) {
        if (usage->deserved == UNSET || !usage->sum[USAGE_HELD_ON_NODES])
            continue;
        struct obstacle o = {OBSTACLE_LIMIT,
                             a->members.at[0].task,
                             .queue = queue,
                             .resource = usage->resource,
                             .have = usage_staying(usage),
                             .need = need_of(a, usage->resource),
                             .limit = usage->deserved};
        EACH_OF (const task_id, holder, cluster->holders.at, cluster->holders.count) {
            if (entitled_senior(a, *holder)) {
                o.holder = entitled_senior(a, *holder);
                o.held += amounts_value(task_spec(cluster, *holder)->requests, o.resource);
            }
        }
        if (o.need && o.held && o.have + o.held + o.need > o.limit &&
            has_something_to_reclaim(queue)) {
            /* An obstacle has the need of one task. */
            o.need = amounts_value(task_spec(cluster, o.task)->requests, o.resource);
            a->obstacle = o;
            return;
        }
    }
}
