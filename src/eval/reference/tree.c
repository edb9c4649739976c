/* Computes the usage and share of a job or queue from scratch on every call, by scanning all of the
 * cluster's tasks. */
#include "eval/reference/tree.h"

#include "sched/queue/pending.h"

#include <math.h>

/* Returns whether the job's usage counts toward the entity: the entity is the job, a queue above
 * it, or one of its caps. */
static bool is_within(const struct job *job, const struct sched_entity *entity)
{
    const struct sched_entity *above = &job->entity;
    while (above != entity && above->parent)
        above = &above->parent->entity;
    return above == entity || list_has(job->def.caps, entity);
}

wide reference_usage(const struct queue_tree *tree, const struct sched_entity *entity,
                     int64_t resource, bool staying)
{
    wide use = 0;
    EACH_IN (i, &tree->cluster->tasks) {
        const struct task *task = &tree->cluster->tasks.at[i];
        if (task->owner && task->node != NO_NODE && !(staying && task->terminating) &&
            is_within(task_role(task)->job, entity))
            use += amounts_value(task->group->spec->requests, resource);
    }
    return use;
}

static bool job_has_task_to_try(const struct queue_tree *tree, const struct job *job)
{
    if (job->is_parked)
        return false;
    bool has_work = !job->progress.is_admitted;
    for (task_id id = 0; !has_work && id < tree->cluster->tasks.count; id++) {
        const struct task *task = task_at(tree->cluster, id);
        has_work = pending_contains(tree, id) &&
                   (task->owner ? task_role(task)->job : &tree->default_job) == job;
        EACH_IN (i, &job->parked)
            has_work &= job->parked.at[i].arrival != task->arrival;
    }
    return has_work;
}

bool reference_has_work(const struct queue_tree *tree, const struct sched_entity *entity)
{
    if (entity->is_job)
        return job_has_task_to_try(tree, (const struct job *)entity);
    EACH_CHILD (child, (const struct queue *)entity)
        if (reference_has_work(tree, child))
            return true;
    return false;
}

static double fraction(wide part, wide whole)
{
    return whole > 0 ? (double)part / (double)whole : part > 0;
}

/* Returns the entity's usage under hierarchical DRF, as a fraction of the cluster. Each child with
 * something to try is scaled to the lowest share among such children. */
static double scaled_use(const struct queue_tree *tree, const struct sched_entity *entity,
                         int64_t resource)
{
    if (entity->is_job)
        return fmin(fraction(reference_usage(tree, entity, resource, true),
                             tree->cluster->resources.at[resource]->total_capacity),
                    1);
    double lowest = INFINITY, use = 0;
    EACH_CHILD (child, (const struct queue *)entity)
        if (reference_has_work(tree, child))
            lowest = fmin(lowest, reference_share(tree, child));
    EACH_CHILD (child, (const struct queue *)entity) {
        double own = reference_share(tree, child);
        use += scaled_use(tree, child, resource) * (!reference_has_work(tree, child) ? 1
                                                    : own > 0                        ? lowest / own
                                                                                     : 0);
    }
    return use;
}

double reference_share(const struct queue_tree *tree, const struct sched_entity *entity)
{
    enum share_basis basis = entity->is_job ? SHARE_OF_CLUSTER : tree->policy.share_basis;
    double most = basis == SHARE_OF_DESERVED ? -1 : 0;
    EACH_IN (i, &entity->usages) {
        const struct resource_usage *usage = &entity->usages.at[i];
        const struct resource *resource = tree->cluster->resources.at[usage->resource];
        wide use = reference_usage(tree, entity, usage->resource, true);
        if (basis == SHARE_OF_CLUSTER)
            most = fmax(most, fraction(use, resource->total_capacity));
        else if (basis == SHARE_OF_DESERVED && usage->deserved != UNSET)
            most = fmax(most, fraction(use, usage->deserved));
        else if (basis == SHARE_HIERARCHICAL && resource->total_used < resource->total_capacity)
            most = fmax(most, scaled_use(tree, entity, usage->resource));
    }
    if (basis == SHARE_OF_DESERVED)
        return most < 0 ? 1 : most;
    return entity->is_job ? most : most / ((const struct queue *)entity)->def.weight;
}
