/* Implements the checks. Besides what is allocated, a check counts the room that is held for other
 * jobs, unless the task's priority is high enough to ignore that hold. */
#include "sched/queue/limits.h"

#include "base/core/bits.h"
#include "sched/engine/hold.h"
#include "sched/queue/emulation.h"

bool job_is_under(const struct job *job, const struct queue *queue)
{
    for (const struct queue *above = job->entity.parent; above; above = above->entity.parent)
        if (above == queue)
            return true;
    return list_has(job->def.caps, queue);
}

/* Subtracts from the obstacle's `held` the minimums of jobs whose priority is below `priority`. It
 * names the oldest of the remaining jobs as the holder. */
static void discount_lower_priority_minimums(const struct job *job, int64_t priority,
                                             struct obstacle *o)
{
    const struct heap *holding = &job->tree->holding;
    EACH_IN (i, holding) {
        const struct job *other = CONTAINER_OF(holding->at[i], struct job, in_holding);
        wide held =
            other == job ? 0 : entity_sum(&other->entity, o->resource, USAGE_HELD_FOR_MINIMUM);
        if (!held || !job_is_under(other, o->queue))
            continue;
        if (other->def.priority < priority)
            o->held -= held;
        else if (!o->holder || other->entity.serial < o->holder->entity.serial)
            o->holder = other;
    }
}

/* Returns one of a queue's sums, without the job's own part. */
static wide sum_of_others(const struct job *job, const struct resource_usage *usage,
                          enum usage_kind kind)
{
    return usage->sum[kind] - entity_sum(&job->entity, usage->resource, kind);
}

static bool is_exceeded(const struct obstacle *o)
{
    return o->have + o->held + o->need > o->limit;
}

/* The check of one task's request for one resource. */
struct limit_check {
    const struct job *job;
    task_id task;
    struct amount amount;
    int64_t priority;
    enum limit_scope scope;
    /* Whether the room that is held for other jobs' minimums is ignored. It is ignored while the
     * task is within its own job's held minimum, or within its queue's deserved amount. */
    bool ignores_held;
};

/* Returns the room that other tasks hold on nodes. All the holds of a forming gang count as the
 * task's own. */
static wide held_on_nodes_by_others(const struct limit_check *check,
                                    const struct resource_usage *usage)
{
    if (job_is_forming(check->job))
        return sum_of_others(check->job, usage, USAGE_HELD_ON_NODES);
    bool holds = task_at(check->job->tree->cluster, check->task)->held_node != NO_NODE;
    return usage->sum[USAGE_HELD_ON_NODES] - (holds ? check->amount.value : 0);
}

/* Subtracts from the obstacle's `held` the holds on nodes that do not stop this task. Those are
 * holds of lower priority, backfill bookings and, if the task has evicted for its room, holds that
 * are only reservations. */
static void discount_weaker_holds(const struct limit_check *check, struct obstacle *o)
{
    struct queue_tree *tree = check->job->tree;
    const struct cluster *cluster = tree->cluster;
    EACH_IN (i, &cluster->holders) {
        task_id holder = cluster->holders.at[i];
        const struct job *other = queue_tree_job_of(tree, holder);
        bool is_own = holder == check->task || (other == check->job && job_is_forming(other));
        if (!is_own && job_is_under(other, o->queue) &&
            (!hold_outranks(cluster, holder, check->priority) ||
             task_booked_from(cluster, task_at(cluster, holder)) != NEVER ||
             (task_is_nominated(cluster, task_at(cluster, check->task)) &&
              !task_is_nominated(cluster, task_at(cluster, holder)))))
            o->held -= amounts_value(task_spec(cluster, holder)->requests, o->resource);
    }
}

/* Returns whether another job under the queue runs, or has a nomination or a firm hold. */
static bool has_other_job(const struct limit_check *check, const struct queue *queue,
                          const struct resource_usage *usage)
{
    const struct job *job = check->job;
    const struct cluster *cluster = job->tree->cluster;
    bool found = sum_of_others(job, usage, USAGE_ALLOCATED) > 0;
    for (size_t i = 0; !found && usage->sum[USAGE_HELD_ON_NODES] && i < cluster->holders.count;
         i++) {
        const struct job *other = queue_tree_job_of(job->tree, cluster->holders.at[i]);
        const struct task *holder = task_at(cluster, cluster->holders.at[i]);
        found = (task_is_nominated(cluster, holder) || task_hold_is_firm(cluster, holder)) &&
                (other != job || !job_is_gang(job)) && cluster->holders.at[i] != check->task &&
                job_is_under(other, queue);
    }
    return found;
}

/* Returns the limit that applies to the task. A queue's deserved amount may be less than a job
 * needs to run at all. So a job that is alone in its queue may go up to the ceiling to reach its
 * minimum. */
static wide limit_for(const struct limit_check *check, const struct queue *queue,
                      const struct resource_usage *usage)
{
    const struct job *job = check->job;
    uint32_t members = job->staying + (check->scope != COUNT_AS_PLACED);
    bool is_alone = usage->limit != usage->ceiling && !job_emulation(job) &&
                    (members <= 1 || members <= job->def.min_members) &&
                    (check->scope == COUNT_OWN_JOB || !has_other_job(check, queue, usage));
    return is_alone ? usage->ceiling : usage->limit;
}

/* Returns whether the request exceeds one queue's limit. At the root, the nodes already enforce the
 * capacity, so only the room held for jobs' minimums can be an obstacle. */
static bool exceeds_queue_limit(const struct limit_check *check, const struct queue *queue,
                                struct obstacle *o)
{
    const struct queue_tree *tree = check->job->tree;
    int64_t resource = check->amount.resource;
    const struct resource_usage *usage = entity_usage(&queue->entity, resource);
    bool is_root = queue == &tree->root;
    wide limit = usage && !is_root ? limit_for(check, queue, usage) : UNSET;
    if (!usage || (is_root ? !usage->sum[USAGE_HELD_FOR_MINIMUM] : limit == UNSET))
        return false;
    const struct resource *total = tree->cluster->resources.at[resource];
    /* A task that holds a node may have evicted extra victims to leave room for the held minimums.
     * No other task may then ignore those minimums and take that room. */
    wide held_on_nodes = is_root ? 0 : held_on_nodes_by_others(check, usage);
    wide held = check->ignores_held && !held_on_nodes
                    ? 0
                    : sum_of_others(check->job, usage, USAGE_HELD_FOR_MINIMUM);
    struct obstacle found = {
        OBSTACLE_LIMIT,
        .queue = queue,
        .resource = resource,
        .have = check->scope == COUNT_OWN_JOB
                    ? (job_is_gang(check->job)
                           ? entity_sum(&check->job->entity, resource, USAGE_ALLOCATED)
                           : 0)
                : is_root ? total->total_used
                          : usage->sum[USAGE_ALLOCATED],
        .held = held + held_on_nodes,
        .need = check->scope == COUNT_AS_PLACED ? 0 : check->amount.value,
        .limit = is_root ? total->total_capacity : limit,
    };
    if (is_exceeded(&found) && held)
        discount_lower_priority_minimums(check->job, check->priority, &found);
    if (is_exceeded(&found) && held_on_nodes)
        discount_weaker_holds(check, &found);
    if (!is_exceeded(&found) || (is_root && !found.held))
        return false;
    *o = found;
    return true;
}

static bool is_within_deserved(const struct limit_check *check, const struct queue *queue)
{
    const struct resource_usage *usage = entity_usage(&queue->entity, check->amount.resource);
    return usage && usage->deserved != UNSET &&
           usage_staying(usage) + sum_of_others(check->job, usage, USAGE_HELD_FOR_MINIMUM) +
                   (check->scope == COUNT_AS_PLACED ? 0 : check->amount.value) <=
               usage->deserved;
}

static bool exceeds_any_limit(struct limit_check check, struct obstacle *out)
{
    const struct job *job = check.job;
    const struct resource_usage *own = entity_usage(&job->entity, check.amount.resource);
    wide after =
        own ? own->sum[USAGE_ALLOCATED] + (check.scope == COUNT_AS_PLACED ? 0 : check.amount.value)
            : 0;
    check.ignores_held = own && own->sum[USAGE_HELD_FOR_MINIMUM] &&
                         after <= amounts_value(job->def.minimum, check.amount.resource);
    EACH (i, job->def.caps)
        if (exceeds_queue_limit(&check, job->def.caps[i], out))
            return true;
    for (const struct queue *queue = job->entity.parent; queue; queue = queue->entity.parent) {
        if (exceeds_queue_limit(&check, queue, out))
            return true;
        check.ignores_held |= job->tree->holding.count && is_within_deserved(&check, queue);
    }
    return false;
}

bool limits_block_task(struct queue_tree *tree, task_id task, enum limit_scope scope,
                       struct obstacle *out)
{
    const struct spec *spec = task_spec(tree->cluster, task);
    const struct job *job = queue_tree_job_of(tree, task);
    if ((job == &tree->default_job && !tree->holding.count) || job->def.uses_kube_scheduler)
        return false;
    EACH_AMOUNT (i, spec->requests) {
        if (exceeds_any_limit(
                (struct limit_check){job, task, spec->requests[i], spec->priority, scope}, out)) {
            out->task = task;
            return true;
        }
    }
    return false;
}

static bool is_at_max_running(const struct queue *queue, struct obstacle *out)
{
    if (!queue->def.max_running || queue->running < queue->def.max_running)
        return false;
    *out = (struct obstacle){OBSTACLE_RUNNING, .queue = queue, .have = queue->running, .need = 1,
                             .limit = queue->def.max_running};
    return true;
}

bool limits_block_start(const struct job *job, struct obstacle *out)
{
    if (job->placed_or_holding || job == &job->tree->default_job)
        return false;
    EACH (i, job->def.caps)
        if (is_at_max_running(job->def.caps[i], out))
            return true;
    for (const struct queue *queue = job->entity.parent; queue; queue = queue->entity.parent)
        if (is_at_max_running(queue, out))
            return true;
    return false;
}

/* Returns the most of a resource that admission may promise: the capacity times the overcommit. */
static wide admission_capacity(const struct queue_tree *tree, const struct resource *total)
{
    const double rounding = 1 + 1e-12; /* in floating point, 1.2 - 1 is less than 0.2 */
    return total->total_capacity +
           (wide)((double)total->total_capacity * (tree->policy.overcommit - 1) * rounding);
}

/* Returns how much of a resource the job could free under a queue by evicting tasks of lower
 * priority. It scans all tasks, but runs only for a job that would otherwise be refused. */
static wide preemptible_usage(struct job *job, const struct queue *queue, int64_t resource)
{
    struct queue_tree *tree = job->tree;
    const struct cluster *cluster = tree->cluster;
    const struct queue *own = job->entity.parent;
    bool anywhere = tree->policy.preemption == PREEMPT_ANYWHERE;
    wide found = 0;
    if (tree->policy.preemption == PREEMPT_NOWHERE ||
        (anywhere ? cluster->lowest_priority : own->lowest_priority) >= job->def.priority)
        return 0;
    for (task_id id = 0; id < cluster->tasks.count; id++) {
        const struct task *task = task_at(cluster, id);
        if (task->node != NO_NODE && task->group->spec->priority < job->def.priority &&
            !(task->traits & TRAIT_PROTECTED) &&
            job_is_under(queue_tree_job_of(tree, id), anywhere ? queue : own))
            found += amounts_value(task->group->spec->requests, resource);
    }
    return found;
}

/* Returns whether the emulated scheduler would refuse the job's minimum. It does not count room
 * that the job could get by evicting. Within a queue, it counts only the jobs' minimums. */
static bool emulation_refuses_minimum(const struct job *job, const struct queue *queue,
                                      struct amount needed, struct obstacle *out)
{
    const struct queue_tree *tree = job->tree;
    const struct resource_usage *usage = entity_usage(&queue->entity, needed.resource);
    const struct resource *total = tree->cluster->resources.at[needed.resource];
    *out = (struct obstacle){OBSTACLE_ADMISSION,
                             .queue = queue,
                             .resource = needed.resource,
                             .have = sum_of_others(job, usage, USAGE_MINIMUM_RUNNING),
                             .held = sum_of_others(job, usage, USAGE_INQUEUE),
                             .need = needed.value,
                             .limit = usage->ceiling};
    if (queue == &tree->root) {
        out->have = total->total_used - usage->sum[USAGE_TERMINATING] -
                    entity_sum(&job->entity, needed.resource, USAGE_ALLOCATED);
        out->limit = tree->policy.overcommit > 0 ? admission_capacity(tree, total) : UNSET;
        if (job->def.uses_kube_scheduler) { /* the tree's policy is not kube-scheduler's */
            out->held = 0;
            out->limit = total->total_capacity;
        }
    } else if (job_emulation(job)->admits_up_to_total &&
               (out->limit == UNSET || out->limit > total->total_capacity)) {
        out->limit = total->total_capacity;
    }
    return out->limit != UNSET && is_exceeded(out);
}

static bool refuses_minimum(struct job *job, const struct queue *queue, struct amount needed,
                            struct obstacle *out)
{
    const struct queue_tree *tree = job->tree;
    const struct resource_usage *usage = entity_usage(&queue->entity, needed.resource);
    const struct resource *total = tree->cluster->resources.at[needed.resource];
    bool is_root = queue == &tree->root;
    if (job_emulation(job))
        return emulation_refuses_minimum(job, queue, needed, out);
    if (is_root ? tree->policy.overcommit <= 0 : usage->ceiling == UNSET)
        return false;
    *out = (struct obstacle){
        OBSTACLE_ADMISSION,
        .queue = queue,
        .resource = needed.resource,
        .have = (is_root ? total->total_used : usage->sum[USAGE_ALLOCATED]) -
                usage->sum[USAGE_TERMINATING] -
                entity_sum(&job->entity, needed.resource, USAGE_ALLOCATED),
        .held = sum_of_others(job, usage, USAGE_HELD_FOR_MINIMUM) +
                (is_root ? 0 : sum_of_others(job, usage, USAGE_HELD_ON_NODES)),
        .need = needed.value,
        .limit = is_root ? admission_capacity(tree, total) : usage->ceiling,
    };
    if (is_exceeded(out))
        discount_lower_priority_minimums(job, job->def.priority, out);
    return is_exceeded(out) &&
           out->have - preemptible_usage(job, queue, needed.resource) + out->held + out->need >
               out->limit;
}

bool limits_block_admission(struct job *job, struct obstacle *out)
{
    const struct queue_tree *tree = job->tree;
    const struct amount *minimum = job->def.minimum;
    /* Room that the job could reclaim counts as free. */
    uint64_t reclaim_depths =
        tree->policy.reclaims && !job_emulation(job) ? limits_within_deserved(job, minimum, 1) : 0;
    bool is_past_deadline = job->def.deadline && job->def.deadline <= tree->cluster->now;
    EACH_AMOUNT (i, minimum) {
        wide capacity = tree->cluster->resources.at[minimum[i].resource]->total_capacity;
        if (minimum[i].value > capacity) {
            *out = (struct obstacle){OBSTACLE_ADMISSION, .queue = &tree->root,
                                     .resource = minimum[i].resource, .need = minimum[i].value,
                                     .limit = capacity};
            return true;
        }
        for (const struct queue *queue = job->entity.parent; queue; queue = queue->entity.parent)
            if (minimum[i].value && !(reclaim_depths & BIT(queue->depth)) &&
                !(is_past_deadline && queue == &tree->root) &&
                refuses_minimum(job, queue, minimum[i], out))
                return true;
    }
    return false;
}

static uint64_t depths_within_deserved(const struct job *job, const struct amount *amounts,
                                       int times, bool counts_holds)
{
    uint64_t depths = 0;
    bool deserves_any = false;
    for (const struct queue *queue = job->entity.parent;
         queue->entity.parent && !queue->def.fences_preemption; queue = queue->entity.parent) {
        EACH_AMOUNT (i, amounts) {
            const struct resource_usage *usage = entity_usage(&queue->entity, amounts[i].resource);
            if (!usage || usage->deserved == UNSET || !amounts[i].value)
                continue;
            /* The amounts being added may be the job's own holds, which must not count twice. */
            wide held_on_nodes = !counts_holds ? 0
                                 : times       ? sum_of_others(job, usage, USAGE_HELD_ON_NODES)
                                               : usage->sum[USAGE_HELD_ON_NODES];
            if (usage_staying(usage) + held_on_nodes + (wide)times * amounts[i].value >
                usage->deserved)
                return depths;
            deserves_any = true;
        }
        depths |= deserves_any ? BIT(queue->depth - 1) : 0;
    }
    return depths;
}

uint64_t limits_within_deserved(const struct job *job, const struct amount *amounts, int times)
{
    return depths_within_deserved(job, amounts, times, true);
}

uint64_t limits_within_deserved_ignoring_holds(const struct job *job, const struct amount *amounts,
                                               int times)
{
    return depths_within_deserved(job, amounts, times, false);
}

bool queue_is_overused(const struct queue *queue, const struct amount *amounts)
{
    bool deserves_any = false;
    EACH_AMOUNT (i, amounts) {
        const struct resource_usage *usage = entity_usage(&queue->entity, amounts[i].resource);
        if (usage->deserved != UNSET && usage_staying(usage) > usage->deserved)
            return true;
        deserves_any |= usage->deserved != UNSET;
    }
    return !deserves_any;
}
