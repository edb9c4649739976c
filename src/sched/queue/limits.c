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

/* Of what other jobs hold in the obstacle's queue, only the part that binds this priority stays. */
static void discount_lesser_holds(const struct job *job, int64_t priority, struct obstacle *o)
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

static wide of_others(const struct job *job, const struct resource_usage *usage,
                      enum usage_kind kind)
{
    return usage->sum[kind] - entity_sum(&job->entity, usage->resource, kind);
}

static bool is_passed(const struct obstacle *o)
{
    return o->have + o->held + o->need > o->limit;
}

struct asking {
    const struct job *job;
    task_id task;
    struct amount amount;
    int64_t priority;
    enum counting scope;
    bool ignores_held; /* it is within its own hold, or within what it deserves */
};

/* A gang's claims are all the asker's own. */
static wide claimed_by_others(const struct asking *a, const struct resource_usage *usage)
{
    if (job_is_forming(a->job))
        return of_others(a->job, usage, USAGE_HELD_ON_NODES);
    bool holds = task_at(a->job->tree->cluster, a->task)->held_node != NO_NODE;
    return usage->sum[USAGE_HELD_ON_NODES] - (holds ? a->amount.value : 0);
}

/* One that has evicted for its room comes before any that only reserves, and a booking claims
 * nothing of its queue. */
static void discount_lesser_claims(const struct asking *a, struct obstacle *o)
{
    struct queue_tree *tree = a->job->tree;
    const struct cluster *cluster = tree->cluster;
    EACH_IN (i, &cluster->holders) {
        task_id holder = cluster->holders.at[i];
        const struct job *other = queue_tree_job_of(tree, holder);
        bool is_own = holder == a->task || (other == a->job && job_is_forming(other));
        if (!is_own && job_is_under(other, o->queue) &&
            (!hold_outranks(cluster, holder, a->priority) ||
             task_booked_from(cluster, task_at(cluster, holder)) != NEVER ||
             (task_is_nominee(cluster, task_at(cluster, a->task)) &&
              !task_is_nominee(cluster, task_at(cluster, holder)))))
            o->held -= amounts_value(task_spec(cluster, holder)->requests, o->resource);
    }
}

/* Whether another job runs under the queue, or is nominated to. */
static bool has_company(const struct asking *a, const struct queue *queue,
                        const struct resource_usage *usage)
{
    const struct job *job = a->job;
    const struct cluster *cluster = job->tree->cluster;
    bool found = of_others(job, usage, USAGE_ALLOCATED) > 0;
    for (size_t i = 0; !found && usage->sum[USAGE_HELD_ON_NODES] && i < cluster->holders.count;
         i++) {
        const struct job *other = queue_tree_job_of(job->tree, cluster->holders.at[i]);
        found = task_is_nominee(cluster, task_at(cluster, cluster->holders.at[i])) &&
                (other != job || !job_is_gang(job)) && cluster->holders.at[i] != a->task &&
                job_is_under(other, queue);
    }
    return found;
}

/* A fair share may be less than the least that a job can run with. So it does not limit the minimum
 * of a job that has its queue to itself. */
static wide limit_for(const struct asking *a, const struct queue *queue,
                      const struct resource_usage *usage)
{
    const struct job *job = a->job;
    uint32_t members = job->staying + (a->scope != COUNT_AS_PLACED);
    bool is_alone = usage->limit != usage->ceiling && !job_emulation(job) &&
                    (members <= 1 || members <= job->def.min_members) &&
                    (a->scope == COUNT_OWN_JOB || !has_company(a, queue, usage));
    return is_alone ? usage->ceiling : usage->limit;
}

/* At the root, the nodes themselves see to all but the room that is held on none of them. */
static bool is_barred_by(const struct asking *a, const struct queue *queue, struct obstacle *o)
{
    const struct queue_tree *tree = a->job->tree;
    int64_t resource = a->amount.resource;
    const struct resource_usage *usage = entity_usage(&queue->entity, resource);
    bool is_root = queue == &tree->root;
    wide limit = usage && !is_root ? limit_for(a, queue, usage) : UNSET;
    if (!usage || (is_root ? !usage->sum[USAGE_HELD_FOR_MINIMUM] : limit == UNSET))
        return false;
    const struct resource *whole = tree->cluster->resources.at[resource];
    /* One with a claim may have evicted to respect the holds, and nobody may take that room back.
     */
    wide claimed = is_root ? 0 : claimed_by_others(a, usage);
    wide held = a->ignores_held && !claimed ? 0 : of_others(a->job, usage, USAGE_HELD_FOR_MINIMUM);
    struct obstacle found = {
        OBSTACLE_LIMIT,
        .queue = queue,
        .resource = resource,
        .have =
            a->scope == COUNT_OWN_JOB
                ? (job_is_gang(a->job) ? entity_sum(&a->job->entity, resource, USAGE_ALLOCATED) : 0)
            : is_root ? whole->total_used
                      : usage->sum[USAGE_ALLOCATED],
        .held = held + claimed,
        .need = a->scope == COUNT_AS_PLACED ? 0 : a->amount.value,
        .limit = is_root ? whole->total_capacity : limit,
    };
    if (is_passed(&found) && held)
        discount_lesser_holds(a->job, a->priority, &found);
    if (is_passed(&found) && claimed)
        discount_lesser_claims(a, &found);
    if (!is_passed(&found) || (is_root && !found.held))
        return false;
    *o = found;
    return true;
}

static bool is_within_deserved(const struct asking *a, const struct queue *queue)
{
    const struct resource_usage *usage = entity_usage(&queue->entity, a->amount.resource);
    return usage && usage->deserved != UNSET &&
           usage_staying(usage) + of_others(a->job, usage, USAGE_HELD_FOR_MINIMUM) +
                   (a->scope == COUNT_AS_PLACED ? 0 : a->amount.value) <=
               usage->deserved;
}

static bool is_barred(struct asking a, struct obstacle *out)
{
    const struct job *job = a.job;
    const struct resource_usage *own = entity_usage(&job->entity, a.amount.resource);
    wide after =
        own ? own->sum[USAGE_ALLOCATED] + (a.scope == COUNT_AS_PLACED ? 0 : a.amount.value) : 0;
    a.ignores_held = own && own->sum[USAGE_HELD_FOR_MINIMUM] &&
                     after <= amounts_value(job->def.minimum, a.amount.resource);
    EACH (i, job->def.caps)
        if (is_barred_by(&a, job->def.caps[i], out))
            return true;
    for (const struct queue *queue = job->entity.parent; queue; queue = queue->entity.parent) {
        if (is_barred_by(&a, queue, out))
            return true;
        a.ignores_held |= job->tree->holding.count && is_within_deserved(&a, queue);
    }
    return false;
}

bool limits_block_task(struct queue_tree *tree, task_id task, enum counting scope,
                       struct obstacle *out)
{
    const struct spec *spec = task_spec(tree->cluster, task);
    const struct job *job = queue_tree_job_of(tree, task);
    if ((job == &tree->default_job && !tree->holding.count) || job->def.uses_kube_scheduler)
        return false;
    EACH_AMOUNT(i, spec->requests)
    {
        if (is_barred((struct asking){job, task, spec->requests[i], spec->priority, scope}, out)) {
            out->task = task;
            return true;
        }
    }
    return false;
}

static bool is_full(const struct queue *queue, struct obstacle *out)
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
        if (is_full(job->def.caps[i], out))
            return true;
    for (const struct queue *queue = job->entity.parent; queue; queue = queue->entity.parent)
        if (is_full(queue, out))
            return true;
    return false;
}

static wide promised_at_most(const struct queue_tree *tree, const struct resource *whole)
{
    const double rounding = 1 + 1e-12; /* 1.2 - 1 is less than 0.2 */
    return whole->total_capacity +
           (wide)((double)whole->total_capacity * (tree->policy.overcommit - 1) * rounding);
}

/* What the job could take by its priority, under a queue. Only a job that is refused gets here. */
static wide lesser_use(struct job *job, const struct queue *queue, int64_t resource)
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

/* A peer counts no room that the job could take. In a queue, it counts only the jobs' minimums. */
static bool peer_refuses(const struct job *job, const struct queue *queue, struct amount least,
                         struct obstacle *out)
{
    const struct queue_tree *tree = job->tree;
    const struct resource_usage *usage = entity_usage(&queue->entity, least.resource);
    const struct resource *whole = tree->cluster->resources.at[least.resource];
    *out = (struct obstacle){OBSTACLE_ADMISSION,
                             .queue = queue,
                             .resource = least.resource,
                             .have = of_others(job, usage, USAGE_MINIMUM_RUNNING),
                             .held = of_others(job, usage, USAGE_INQUEUE),
                             .need = least.value,
                             .limit = usage->ceiling};
    if (queue == &tree->root) {
        out->have = whole->total_used - usage->sum[USAGE_RELEASING] -
                    entity_sum(&job->entity, least.resource, USAGE_ALLOCATED);
        out->limit = tree->policy.overcommit > 0 ? promised_at_most(tree, whole) : UNSET;
        if (job->def.uses_kube_scheduler) { /* the policy is not its scheduler's */
            out->held = 0;
            out->limit = whole->total_capacity;
        }
    } else if (job_emulation(job)->admits_up_to_total &&
               (out->limit == UNSET || out->limit > whole->total_capacity)) {
        out->limit = whole->total_capacity;
    }
    return out->limit != UNSET && is_passed(out);
}

static bool refuses(struct job *job, const struct queue *queue, struct amount least,
                    struct obstacle *out)
{
    const struct queue_tree *tree = job->tree;
    const struct resource_usage *usage = entity_usage(&queue->entity, least.resource);
    const struct resource *whole = tree->cluster->resources.at[least.resource];
    bool is_root = queue == &tree->root;
    if (job_emulation(job))
        return peer_refuses(job, queue, least, out);
    if (is_root ? tree->policy.overcommit <= 0 : usage->ceiling == UNSET)
        return false;
    *out = (struct obstacle){
        OBSTACLE_ADMISSION,
        .queue = queue,
        .resource = least.resource,
        .have = (is_root ? whole->total_used : usage->sum[USAGE_ALLOCATED]) -
                usage->sum[USAGE_RELEASING] -
                entity_sum(&job->entity, least.resource, USAGE_ALLOCATED),
        .held = of_others(job, usage, USAGE_HELD_FOR_MINIMUM) +
                (is_root ? 0 : of_others(job, usage, USAGE_HELD_ON_NODES)),
        .need = least.value,
        .limit = is_root ? promised_at_most(tree, whole) : usage->ceiling,
    };
    if (is_passed(out))
        discount_lesser_holds(job, job->def.priority, out);
    return is_passed(out) &&
           out->have - lesser_use(job, queue, least.resource) + out->held + out->need > out->limit;
}

bool limits_block_admission(struct job *job, struct obstacle *out)
{
    const struct queue_tree *tree = job->tree;
    const struct amount *minimum = job->def.minimum;
    /* What it could reclaim is as good as free. */
    uint64_t entitled =
        tree->policy.reclaims && !job_emulation(job) ? limits_within_deserved(job, minimum, 1) : 0;
    bool is_late = job->def.deadline && job->def.deadline <= tree->cluster->now;
    EACH_AMOUNT(i, minimum)
    {
        wide capacity = tree->cluster->resources.at[minimum[i].resource]->total_capacity;
        if (minimum[i].value > capacity) {
            *out = (struct obstacle){OBSTACLE_ADMISSION, .queue = &tree->root,
                                     .resource = minimum[i].resource, .need = minimum[i].value,
                                     .limit = capacity};
            return true;
        }
        for (const struct queue *queue = job->entity.parent; queue; queue = queue->entity.parent)
            if (minimum[i].value && !(entitled & BIT(queue->depth)) &&
                !(is_late && queue == &tree->root) && refuses(job, queue, minimum[i], out))
                return true;
    }
    return false;
}

static uint64_t entitlement(const struct job *job, const struct amount *amounts, int times,
                            bool counts_claims)
{
    uint64_t depths = 0;
    bool deserves_any = false;
    for (const struct queue *queue = job->entity.parent;
         queue->entity.parent && !queue->def.fences_preemption; queue = queue->entity.parent) {
        EACH_AMOUNT(i, amounts)
        {
            const struct resource_usage *usage = entity_usage(&queue->entity, amounts[i].resource);
            if (!usage || usage->deserved == UNSET || !amounts[i].value)
                continue;
            /* What is being added may be what the job itself has claimed. */
            wide claimed = !counts_claims ? 0
                           : times        ? of_others(job, usage, USAGE_HELD_ON_NODES)
                                          : usage->sum[USAGE_HELD_ON_NODES];
            if (usage_staying(usage) + claimed + (wide)times * amounts[i].value > usage->deserved)
                return depths;
            deserves_any = true;
        }
        depths |= deserves_any ? BIT(queue->depth - 1) : 0;
    }
    return depths;
}

uint64_t limits_within_deserved(const struct job *job, const struct amount *amounts, int times)
{
    return entitlement(job, amounts, times, true);
}

uint64_t limits_within_deserved_ignoring_holds(const struct job *job, const struct amount *amounts,
                                               int times)
{
    return entitlement(job, amounts, times, false);
}

bool queue_is_overused(const struct queue *queue, const struct amount *amounts)
{
    bool deserves_any = false;
    EACH_AMOUNT(i, amounts)
    {
        const struct resource_usage *usage = entity_usage(&queue->entity, amounts[i].resource);
        if (usage->deserved != UNSET && usage_staying(usage) > usage->deserved)
            return true;
        deserves_any |= usage->deserved != UNSET;
    }
    return !deserves_any;
}
