/* Maintains the usage sums. A change to a task costs a few additions at each level above it. */
#include "sched/queue/usage.h"

#include "sched/queue/emulation.h"
#include "sched/queue/order.h"
#include "sched/queue/placeholder.h"

enum {
    PLACEHOLDER_GRACE_SECONDS = 10 /* how long placeholders outlive a job's last real task */
};

bool usage_track_resource(struct queue_tree *tree, struct sched_entity *entity, int64_t resource)
{
    if (entity_usage(entity, resource))
        return true;
    if (entity->parent && !usage_track_resource(tree, &entity->parent->entity, resource))
        return false;
    tree->are_amounts_stale |= !entity->is_job;
    return vec_push(&entity->usages,
                    (struct resource_usage){
                        .ceiling = UNSET, .limit = UNSET, .deserved = UNSET, .resource = resource});
}

/* Adds an amount to one sum of the entity's ancestors and, for a job, of its caps. */
static void add_above(struct sched_entity *entity, int64_t resource, enum usage_kind kind,
                      wide amount)
{
    for (struct queue *queue = entity->parent; queue; queue = queue->entity.parent)
        entity_usage(&queue->entity, resource)->sum[kind] += amount;
    struct queue *const *caps = entity->is_job ? ((struct job *)entity)->def.caps : NULL;
    EACH (i, caps)
        entity_usage(&caps[i]->entity, resource)->sum[kind] += amount;
}

static void add_requests(const struct task *task, enum usage_kind kind, int sign)
{
    struct sched_entity *entity = &task_role(task)->job->entity;
    const struct amount *requests = task->group->spec->requests;
    EACH_AMOUNT (i, requests) {
        wide amount = (wide)sign * requests[i].value;
        entity_usage(entity, requests[i].resource)->sum[kind] += amount;
        add_above(entity, requests[i].resource, kind, amount);
    }
}

void job_charge(struct job *job, struct amount amount)
{
    entity_usage(&job->entity, amount.resource)->sum[USAGE_ALLOCATED] += amount.value;
    add_above(&job->entity, amount.resource, USAGE_ALLOCATED, amount.value);
    order_mark_stale(job->tree, &job->entity);
}

static void add_running(struct sched_entity *entity, int64_t count)
{
    for (struct queue *queue = entity->parent; queue; queue = queue->entity.parent)
        queue->running += (uint32_t)count;
    struct queue *const *caps = entity->is_job ? ((struct job *)entity)->def.caps : NULL;
    EACH (i, caps)
        caps[i]->running += (uint32_t)count;
}

static void note_priority(struct job *job, int64_t priority)
{
    struct queue *queue = job->entity.parent;
    job->lowest_priority = priority < job->lowest_priority ? priority : job->lowest_priority;
    queue->lowest_priority = priority < queue->lowest_priority ? priority : queue->lowest_priority;
}

void usage_add_to_ancestors(struct sched_entity *entity, int sign)
{
    EACH_IN (i, &entity->usages) {
        const struct resource_usage *usage = &entity->usages.at[i];
        for (enum usage_kind kind = 0; kind < USAGE_KIND_COUNT; kind++)
            if (usage->sum[kind])
                add_above(entity, usage->resource, kind, sign * usage->sum[kind]);
    }
    struct job *job = entity->is_job ? (struct job *)entity : NULL;
    add_running(entity, sign * (int64_t)(job ? job->placed_or_holding > 0
                                             : ((struct queue *)entity)->running));
    if (job)
        note_priority(job, job->lowest_priority);
}

static void add_staying(struct role *role, int sign)
{
    role->staying += (uint32_t)sign;
    role->job->staying += (uint32_t)sign;
}

void usage_on_task_change(const struct task *task, enum task_state state, int sign)
{
    struct job *job = task_role(task)->job;
    if (state == TASK_EXISTS && !task->terminating)
        add_requests(task, USAGE_REQUESTED, sign);
    if (state == TASK_EXISTS && !task_is_placeholder(task) && !(job->members += (uint32_t)sign))
        job->emptied_at = job->tree->cluster->now;
    if (state == TASK_HAS_HOLD)
        add_requests(task, USAGE_HELD_ON_NODES, sign);
    if (state == TASK_IS_BOUND) {
        add_requests(task, USAGE_ALLOCATED, sign);
        if (task->terminating)
            add_requests(task, USAGE_TERMINATING, sign);
        else
            add_staying(task_role(task), sign);
        note_priority(job, task->group->spec->priority);
    }
    if (state != TASK_EXISTS) {
        bool was_running = job->placed_or_holding;
        job->placed_or_holding += (uint32_t)sign;
        if (was_running != (job->placed_or_holding > 0))
            add_running(&job->entity, sign);
    }
    order_mark_stale(job->tree, &job->entity);
}

void usage_count_as_terminating(const struct task *task, int sign)
{
    if (!task->owner)
        return;
    add_requests(task, USAGE_TERMINATING, sign);
    add_staying(task_role(task), -sign);
}

/* Sets one of a job's sums, and passes the difference on to its ancestors and caps. */
static void set_sum(struct job *job, struct resource_usage *usage, enum usage_kind kind, wide value)
{
    if (value == usage->sum[kind])
        return;
    add_above(&job->entity, usage->resource, kind, value - usage->sum[kind]);
    usage->sum[kind] = value;
    job->tree->are_amounts_stale |= (kind == USAGE_DEMAND || kind == USAGE_EMULATED_DEMAND) &&
                                    job->tree->policy.derives_deserved;
}

static void update_emulated_sums(struct job *job, struct resource_usage *usage)
{
    const struct job_def *def = &job->def;
    wide minimum_amount = amounts_value(def->minimum, usage->resource);
    bool is_queued = def->emulation->counts_inqueue_minimums && job->progress.is_admitted &&
                     !job->progress.has_had_minimum && !def->is_rejected;
    set_sum(job, usage, USAGE_INQUEUE,
            is_queued ? wide_max(minimum_amount - usage_staying(usage), 0) : 0);
    set_sum(job, usage, USAGE_MINIMUM_RUNNING, wide_min(minimum_amount, usage_staying(usage)));
    set_sum(job, usage, USAGE_EMULATED_DEMAND,
            def->is_rejected && !def->is_queue_closed ? usage_staying(usage)
                                                      : usage->sum[USAGE_REQUESTED]);
}

void usage_update_job(struct job *job)
{
    struct job_progress *progress = &job->progress;
    const struct amount *minimum = job->def.minimum;
    bool has_minimum = minimum != NULL, holds = job->def.has_placeholders && progress->is_formed;
    EACH_AMOUNT (i, minimum)
        has_minimum &=
            entity_sum(&job->entity, minimum[i].resource, USAGE_ALLOCATED) >= minimum[i].value;
    progress->has_had_minimum |= has_minimum;
    bool cannot_run = job->def.is_rejected || progress->can_never_run;
    bool may_hold =
        progress->is_admitted && !progress->last_try_failed && !cannot_run && !job->def.emulation;
    holds &= job->placed_or_holding > job->staying;
    EACH_IN (i, &job->entity.usages) {
        struct resource_usage *usage = &job->entity.usages.at[i];
        wide minimum_amount =
            progress->has_had_minimum ? 0 : amounts_value(minimum, usage->resource);
        set_sum(job, usage, USAGE_HELD_FOR_MINIMUM,
                may_hold ? wide_max(minimum_amount - usage->sum[USAGE_ALLOCATED] -
                                        usage->sum[USAGE_HELD_ON_NODES],
                                    0)
                         : 0);
        set_sum(job, usage, USAGE_DEMAND,
                cannot_run ? usage_staying(usage)
                           : wide_max(minimum_amount, usage->sum[USAGE_REQUESTED]));
        holds |= usage->sum[USAGE_HELD_FOR_MINIMUM] > 0;
        if (job->def.emulation)
            update_emulated_sums(job, usage);
    }
    heap_remove(&job->in_holding);
    int64_t ends_at = job->def.has_placeholders && !job->members
                          ? job->emptied_at + PLACEHOLDER_GRACE_SECONDS
                      : job->def.hold_timeout ? progress->last_progress_at + job->def.hold_timeout
                                              : NEVER;
    if (holds) /* job_create() has reserved room in the heap */
        heap_add(&job->tree->holding, &job->in_holding, ends_at, job->entity.serial);
}

wide queue_tree_capacity(const struct queue_tree *tree, int64_t resource)
{
    const struct resource *total = tree->cluster->resources.at[resource];
    if (queue_tree_emulation(tree) && queue_tree_emulation(tree)->divides_total)
        return total->total_capacity;
    wide outside = total->total_used - entity_sum(&tree->root.entity, resource, USAGE_ALLOCATED);
    return wide_max(total->total_capacity - outside, 0);
}

double entity_dominant_share(const struct queue_tree *tree, const struct sched_entity *entity)
{
    double most = 0;
    EACH_IN (i, &entity->usages) {
        const struct resource_usage *usage = &entity->usages.at[i];
        wide total = tree->cluster->resources.at[usage->resource]->total_capacity;
        wide used = usage_staying(usage);
        double part = total ? wide_to_double(used) / wide_to_double(total)
                            : used > 0 && !tree->policy.only_orders;
        most = part > most ? part : most;
    }
    return most;
}

bool job_has_role_below_minimum(const struct job *job)
{
    EACH_IN (i, &job->roles)
        if (role_is_below_minimum(job->roles.at[i]))
            return true;
    return false;
}

bool job_is_below_minimum(const struct job *job)
{
    return job->staying + job->finished < job->def.min_members || job_has_role_below_minimum(job);
}

double job_share_with(const struct job *job, const struct amount *requests)
{
    const struct cluster *cluster = job->tree->cluster;
    double most = entity_dominant_share(job->tree, &job->entity);
    EACH_AMOUNT (i, requests) {
        wide total = cluster->resources.at[requests[i].resource]->total_capacity;
        wide used =
            usage_staying(entity_usage(&job->entity, requests[i].resource)) + requests[i].value;
        double part = total ? (double)used / (double)total : 1;
        most = part > most ? part : most;
    }
    return most;
}
