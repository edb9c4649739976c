/* Follows KAI's actions reclaim and preempt, and its package reclaimable. Two queues are compared
 * at the level where their paths part. */
#include "kube/kai/evictions.h"

#include "kube/kai/queues.h"

static const struct kai_bounds *bounds_of(const struct queue *queue)
{
    return ((const struct kai_queue_state *)queue->context)->bounds;
}

static wide allocated(const struct queue *queue, int64_t resource)
{
    const struct resource_usage *usage = entity_usage(&queue->entity, resource);
    return usage ? usage_staying(usage) : 0;
}

static wide fair_share(const struct queue *queue, int64_t resource)
{
    const struct resource_usage *usage = entity_usage(&queue->entity, resource);
    return usage ? wide_max(usage->deserved, 0) : 0;
}

bool kai_can_reclaim(const struct kai_state *kai, const struct job *job, const struct amount *more)
{
    const struct queue *queue = job->entity.parent;
    EACH_OF (const int64_t, resource, kai->resources, KAI_RESOURCES)
        if (allocated(queue, *resource) + amounts_value(more, *resource) >
            fair_share(queue, *resource))
            return false;
    return job->tree->policy.reclaims;
}

static bool is_evictable(const struct job *job)
{
    return kai_queue_of(job) && batch_job_of(job)->is_preemptible;
}

bool kai_is_movable_for(const struct job *job, const struct job *other)
{
    return other != job && is_evictable(other);
}

static bool is_over_quota(const struct kai_state *kai, const struct queue *queue,
                          const struct amount *more)
{
    for (size_t i = 0; i < KAI_RESOURCES; i++)
        if (bounds_of(queue)[i].quota >= 0 &&
            allocated(queue, kai->resources[i]) + amounts_value(more, kai->resources[i]) >
                kai_bound_amount(bounds_of(queue)[i].quota))
            return true;
    return false;
}

/* Returns whether the queue has more than both its quota and its fair share, or than its limit. */
static bool is_over_share(const struct kai_state *kai, const struct queue *queue,
                          const struct amount *more)
{
    for (size_t i = 0; i < KAI_RESOURCES; i++) {
        const struct kai_bounds *bounds = &bounds_of(queue)[i];
        int64_t limit = kai_limit_of(queue, kai->resources[i]);
        wide has = allocated(queue, kai->resources[i]) + amounts_value(more, kai->resources[i]);
        if ((limit != UNSET && has > limit) ||
            (bounds->quota >= 0 && has > kai_bound_amount(bounds->quota) &&
             has > fair_share(queue, kai->resources[i])))
            return true;
    }
    return false;
}

/* Returns the queue, or its ancestor, that is a sibling of `other` or of one of its ancestors. */
static const struct queue *branch_beside(const struct queue *queue, const struct queue *other)
{
    while (queue->entity.parent != other->entity.parent)
        if (queue->depth > other->depth)
            queue = queue->entity.parent;
        else
            other = other->entity.parent;
    return queue;
}

/* Returns whether one of KAI's two strategies lets a queue reclaim from its sibling. */
static bool must_give_back(const struct kai_state *kai, const struct queue *other,
                           const struct queue *own, const struct amount *more)
{
    return is_over_share(kai, other, NULL) ||
           (!is_over_quota(kai, own, more) && is_over_quota(kai, other, NULL));
}

static enum evict_reason reason_for(void *context, const struct job *job, const struct amount *more,
                                    const struct job *victim, bool is_chosen)
{
    const struct kai_state *kai = kai_of(context);
    if (!kai_is_movable_for(job, victim))
        return EVICT_NOT_ALLOWED;
    if (victim->entity.parent == job->entity.parent)
        return job->tree->policy.preemption == PREEMPT_IN_QUEUE &&
                       victim->def.priority < job->def.priority
                   ? EVICT_BY_PRIORITY
                   : EVICT_NOT_ALLOWED;
    const struct queue *own = branch_beside(job->entity.parent, victim->entity.parent),
                       *other = branch_beside(victim->entity.parent, job->entity.parent);
    return kai_can_reclaim(kai, job, more) && (!is_chosen || must_give_back(kai, other, own, more))
               ? EVICT_TO_RECLAIM
               : EVICT_NOT_ALLOWED;
}

static bool must_any_queue_give_back(const struct kai_state *kai, const struct job *job,
                                     const struct amount *more)
{
    EACH_QUEUE_ABOVE(own, job)
    {
        EACH_CHILD (child, own->entity.parent) {
            const struct queue *other = (const struct queue *)child;
            if (!child->is_job && other != own && other->context &&
                must_give_back(kai, other, own, more))
                return true;
        }
    }
    return false;
}

static bool may_evict(void *context, const struct job *job, const struct amount *more)
{
    const struct kai_state *kai = kai_of(context);
    return (job->tree->policy.preemption == PREEMPT_IN_QUEUE &&
            kai_queue_of(job)->lowest_priority < job->def.priority) ||
           (kai_can_reclaim(kai, job, more) && must_any_queue_give_back(kai, job, more));
}

/* Returns whether a queue of the reclaimer's would be over its fair share, and at least as far over
 * as its sibling that has lost victims. */
static bool is_more_saturated(const struct kai_state *kai, const struct queue *own,
                              const struct queue *other)
{
    EACH_OF (const int64_t, resource, kai->resources, KAI_RESOURCES) {
        double has = wide_to_double(allocated(own, *resource)),
               share = wide_to_double(fair_share(own, *resource)),
               others_share = wide_to_double(fair_share(other, *resource));
        if (has > share && others_share > 0 &&
            has * others_share >= wide_to_double(allocated(other, *resource)) * share)
            return true;
    }
    return false;
}

/* Returns what KAI counts as one eviction: the whole gang if that has gone, or else the task. */
static const struct amount *evicted_with(const struct kai_state *kai, const struct job *job,
                                         task_id victim)
{
    struct amount all[KAI_RESOURCES];
    if (job->staying || !job_is_gang(job))
        return task_spec(kai->kube->cluster, victim)->requests;
    for (size_t i = 0; i < KAI_RESOURCES; i++)
        all[i] = (struct amount){
            kai->resources[i],
            (int64_t)wide_min(entity_sum(&job->entity, kai->resources[i], USAGE_REQUESTED),
                              INT64_MAX)};
    return amounts_make(kai->kube->atoms, all, KAI_RESOURCES);
}

/* The rules are applied to the whole gang, and as if this victim were the last, so they hold in
 * whichever order KAI takes the victims. */
static bool may_have_reclaimed(void *context, const struct job *job, task_id victim)
{
    const struct kai_state *kai = kai_of(context);
    const struct job *loser = queue_tree_job_of(job->tree, victim);
    const struct queue *own = branch_beside(job->entity.parent, loser->entity.parent),
                       *other = branch_beside(loser->entity.parent, job->entity.parent);
    const struct amount *back = evicted_with(kai, loser, victim);
    return kai_can_reclaim(kai, job, NULL) && !is_more_saturated(kai, own, other) &&
           (is_over_share(kai, other, back) ||
            (!is_over_quota(kai, own, NULL) && is_over_quota(kai, other, back)));
}

const struct eviction_rules kai_eviction_rules = {may_evict, is_evictable, reason_for,
                                                  may_have_reclaimed};
