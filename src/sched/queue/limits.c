#include "sched/queue/limits.h"

#include "base/core/bits.h"
#include "sched/engine/hold.h"
#include "sched/queue/peer.h"

bool limits_cover(const struct job *job, const struct queue *queue)
{
    for (const struct queue *above = job->account.parent; above; above = above->account.parent)
        if (above == queue)
            return true;
    return list_has(job->def.caps, queue);
}

/* Of what other jobs hold in the obstacle's queue, only the part that binds this priority stays. */
static void discount_lesser_holds(const struct job *job, int64_t priority, struct obstacle *o)
{
    const struct heap *holding = &job->share->holding;
    EACH_IN (i, holding) {
        const struct job *other = OWNER_OF(holding->at[i], struct job, holding);
        wide held = other == job ? 0 : account_sum(&other->account, o->resource, HELD);
        if (!held || !limits_cover(other, o->queue))
            continue;
        if (other->def.priority < priority)
            o->held -= held;
        else if (!o->holder || other->account.serial < o->holder->account.serial)
            o->holder = other;
    }
}

static wide of_others(const struct job *job, const struct stake *stake, enum figure figure)
{
    return stake->of[figure] - account_sum(&job->account, stake->resource, figure);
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
    enum counting counting;
    bool ignores_held; /* it is within its own hold, or within what it deserves */
};

/* A gang's claims are all the asker's own. */
static wide claimed_by_others(const struct asking *a, const struct stake *stake)
{
    if (job_is_forming(a->job))
        return of_others(a->job, stake, CLAIMED);
    bool holds = task_at(a->job->share->cluster, a->task)->held_node != NO_NODE;
    return stake->of[CLAIMED] - (holds ? a->amount.value : 0);
}

/* One that has evicted for its room comes before any that only reserves, and a booking claims
 * nothing of its queue. */
static void discount_lesser_claims(const struct asking *a, struct obstacle *o)
{
    struct share *share = a->job->share;
    const struct cluster *cluster = share->cluster;
    EACH_IN (i, &cluster->holders) {
        task_id holder = cluster->holders.at[i];
        const struct job *other = share_job_of(share, holder);
        bool is_own = holder == a->task || (other == a->job && job_is_forming(other));
        if (!is_own && limits_cover(other, o->queue) &&
            (!hold_outranks(cluster, holder, a->priority) ||
             task_booked_from(cluster, task_at(cluster, holder)) != NEVER ||
             (task_is_nominee(cluster, task_at(cluster, a->task)) &&
              !task_is_nominee(cluster, task_at(cluster, holder)))))
            o->held -= amounts_value(task_spec(cluster, holder)->requests, o->resource);
    }
}

/* Whether another job runs under the queue, or is nominated to. */
static bool has_company(const struct asking *a, const struct queue *queue,
                        const struct stake *stake)
{
    const struct job *job = a->job;
    const struct cluster *cluster = job->share->cluster;
    bool found = of_others(job, stake, USED) > 0;
    for (size_t i = 0; !found && stake->of[CLAIMED] && i < cluster->holders.count; i++) {
        const struct job *other = share_job_of(job->share, cluster->holders.at[i]);
        found = task_is_nominee(cluster, task_at(cluster, cluster->holders.at[i])) &&
                (other != job || !job_is_gang(job)) && cluster->holders.at[i] != a->task &&
                limits_cover(other, queue);
    }
    return found;
}

/* A fair share may be less than the least that a job can run with. So it does not limit the minimum
 * of a job that has its queue to itself. */
static wide limit_for(const struct asking *a, const struct queue *queue, const struct stake *stake)
{
    const struct job *job = a->job;
    uint32_t members = job->staying + (a->counting != COUNT_AS_PLACED);
    bool is_alone = stake->limit != stake->ceiling && !job_peer(job) &&
                    (members <= 1 || members <= job->def.min_members) &&
                    (a->counting == COUNT_OWN_JOB || !has_company(a, queue, stake));
    return is_alone ? stake->ceiling : stake->limit;
}

/* At the root, the nodes themselves see to all but the room that is held on none of them. */
static bool is_barred_by(const struct asking *a, const struct queue *queue, struct obstacle *o)
{
    const struct share *share = a->job->share;
    int64_t resource = a->amount.resource;
    const struct stake *stake = stake_of(&queue->account, resource);
    bool is_root = queue == &share->root;
    wide limit = stake && !is_root ? limit_for(a, queue, stake) : UNSET;
    if (!stake || (is_root ? !stake->of[HELD] : limit == UNSET))
        return false;
    const struct resource *whole = share->cluster->resources.at[resource];
    /* One with a claim may have evicted to respect the holds, and nobody may take that room back.
     */
    wide claimed = is_root ? 0 : claimed_by_others(a, stake);
    wide held = a->ignores_held && !claimed ? 0 : of_others(a->job, stake, HELD);
    struct obstacle found = {
        OBSTACLE_LIMIT,
        .queue = queue,
        .resource = resource,
        .have = a->counting == COUNT_OWN_JOB
                    ? (job_is_gang(a->job) ? account_sum(&a->job->account, resource, USED) : 0)
                : is_root ? whole->total_used
                          : stake->of[USED],
        .held = held + claimed,
        .need = a->counting == COUNT_AS_PLACED ? 0 : a->amount.value,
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
    const struct stake *stake = stake_of(&queue->account, a->amount.resource);
    return stake && stake->deserved != UNSET &&
           stake_staying(stake) + of_others(a->job, stake, HELD) +
                   (a->counting == COUNT_AS_PLACED ? 0 : a->amount.value) <=
               stake->deserved;
}

static bool is_barred(struct asking a, struct obstacle *out)
{
    const struct job *job = a.job;
    const struct stake *own = stake_of(&job->account, a.amount.resource);
    wide after = own ? own->of[USED] + (a.counting == COUNT_AS_PLACED ? 0 : a.amount.value) : 0;
    a.ignores_held =
        own && own->of[HELD] && after <= amounts_value(job->def.minimum, a.amount.resource);
    EACH (i, job->def.caps)
        if (is_barred_by(&a, job->def.caps[i], out))
            return true;
    for (const struct queue *queue = job->account.parent; queue; queue = queue->account.parent) {
        if (is_barred_by(&a, queue, out))
            return true;
        a.ignores_held |= job->share->holding.count && is_within_deserved(&a, queue);
    }
    return false;
}

bool limits_bar_task(struct share *share, task_id task, enum counting counting,
                     struct obstacle *out)
{
    const struct spec *spec = task_spec(share->cluster, task);
    const struct job *job = share_job_of(share, task);
    if ((job == &share->loose && !share->holding.count) || job->def.is_outsider)
        return false;
    EACH_VALUE (i, spec->requests) {
        if (is_barred((struct asking){job, task, spec->requests[i], spec->priority, counting},
                      out)) {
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

bool limits_bar_start(const struct job *job, struct obstacle *out)
{
    if (job->present || job == &job->share->loose)
        return false;
    EACH (i, job->def.caps)
        if (is_full(job->def.caps[i], out))
            return true;
    for (const struct queue *queue = job->account.parent; queue; queue = queue->account.parent)
        if (is_full(queue, out))
            return true;
    return false;
}

static wide promised_at_most(const struct share *share, const struct resource *whole)
{
    const double rounding = 1 + 1e-12; /* 1.2 - 1 is less than 0.2 */
    return whole->total_capacity +
           (wide)((double)whole->total_capacity * (share->policy.overcommit - 1) * rounding);
}

/* What the job could take by its priority, under a queue. Only a job that is refused gets here. */
static wide lesser_use(struct job *job, const struct queue *queue, int64_t resource)
{
    struct share *share = job->share;
    const struct cluster *cluster = share->cluster;
    const struct queue *own = job->account.parent;
    bool anywhere = share->policy.preemption == PREEMPT_ANYWHERE;
    wide found = 0;
    if (share->policy.preemption == PREEMPT_NOWHERE ||
        (anywhere ? cluster->lowest_priority : own->lowest_priority) >= job->def.priority)
        return 0;
    for (task_id id = 0; id < cluster->tasks.count; id++) {
        const struct task *task = task_at(cluster, id);
        if (task->node != NO_NODE && task->group->spec->priority < job->def.priority &&
            !(task->traits & TRAIT_PROTECTED) &&
            limits_cover(share_job_of(share, id), anywhere ? queue : own))
            found += amounts_value(task->group->spec->requests, resource);
    }
    return found;
}

/* A peer counts no room that the job could take. In a queue, it counts only the jobs' minimums. */
static bool peer_refuses(const struct job *job, const struct queue *queue, struct amount least,
                         struct obstacle *out)
{
    const struct share *share = job->share;
    const struct stake *stake = stake_of(&queue->account, least.resource);
    const struct resource *whole = share->cluster->resources.at[least.resource];
    *out = (struct obstacle){OBSTACLE_ADMISSION,
                             .queue = queue,
                             .resource = least.resource,
                             .have = of_others(job, stake, FULFILLED),
                             .held = of_others(job, stake, QUEUED),
                             .need = least.value,
                             .limit = stake->ceiling};
    if (queue == &share->root) {
        out->have = whole->total_used - stake->of[LEAVING] -
                    account_sum(&job->account, least.resource, USED);
        out->limit = share->policy.overcommit > 0 ? promised_at_most(share, whole) : UNSET;
        if (job->def.is_outsider) { /* the policy is not its scheduler's */
            out->held = 0;
            out->limit = whole->total_capacity;
        }
    } else if (job_peer(job)->admits_up_to_total &&
               (out->limit == UNSET || out->limit > whole->total_capacity)) {
        out->limit = whole->total_capacity;
    }
    return out->limit != UNSET && is_passed(out);
}

static bool refuses(struct job *job, const struct queue *queue, struct amount least,
                    struct obstacle *out)
{
    const struct share *share = job->share;
    const struct stake *stake = stake_of(&queue->account, least.resource);
    const struct resource *whole = share->cluster->resources.at[least.resource];
    bool is_root = queue == &share->root;
    if (job_peer(job))
        return peer_refuses(job, queue, least, out);
    if (is_root ? share->policy.overcommit <= 0 : stake->ceiling == UNSET)
        return false;
    *out = (struct obstacle){
        OBSTACLE_ADMISSION,
        .queue = queue,
        .resource = least.resource,
        .have = (is_root ? whole->total_used : stake->of[USED]) - stake->of[LEAVING] -
                account_sum(&job->account, least.resource, USED),
        .held = of_others(job, stake, HELD) + (is_root ? 0 : of_others(job, stake, CLAIMED)),
        .need = least.value,
        .limit = is_root ? promised_at_most(share, whole) : stake->ceiling,
    };
    if (is_passed(out))
        discount_lesser_holds(job, job->def.priority, out);
    return is_passed(out) &&
           out->have - lesser_use(job, queue, least.resource) + out->held + out->need > out->limit;
}

bool limits_bar_admission(struct job *job, struct obstacle *out)
{
    const struct share *share = job->share;
    const struct amount *minimum = job->def.minimum;
    /* What it could reclaim is as good as free. */
    uint64_t entitled =
        share->policy.reclaims && !job_peer(job) ? limits_entitlement(job, minimum, 1) : 0;
    bool is_late = job->def.deadline && job->def.deadline <= share->cluster->now;
    EACH_VALUE (i, minimum) {
        wide capacity = share->cluster->resources.at[minimum[i].resource]->total_capacity;
        if (minimum[i].value > capacity) {
            *out = (struct obstacle){OBSTACLE_ADMISSION, .queue = &share->root,
                                     .resource = minimum[i].resource, .need = minimum[i].value,
                                     .limit = capacity};
            return true;
        }
        for (const struct queue *queue = job->account.parent; queue; queue = queue->account.parent)
            if (minimum[i].value && !(entitled & BIT(queue->depth)) &&
                !(is_late && queue == &share->root) && refuses(job, queue, minimum[i], out))
                return true;
    }
    return false;
}

static uint64_t entitlement(const struct job *job, const struct amount *amounts, int times,
                            bool counts_claims)
{
    uint64_t depths = 0;
    bool deserves_any = false;
    for (const struct queue *queue = job->account.parent;
         queue->account.parent && !queue->def.is_fence; queue = queue->account.parent) {
        EACH_VALUE (i, amounts) {
            const struct stake *stake = stake_of(&queue->account, amounts[i].resource);
            if (!stake || stake->deserved == UNSET || !amounts[i].value)
                continue;
            /* What is being added may be what the job itself has claimed. */
            wide claimed = !counts_claims ? 0
                           : times        ? of_others(job, stake, CLAIMED)
                                          : stake->of[CLAIMED];
            if (stake_staying(stake) + claimed + (wide)times * amounts[i].value > stake->deserved)
                return depths;
            deserves_any = true;
        }
        depths |= deserves_any ? BIT(queue->depth - 1) : 0;
    }
    return depths;
}

uint64_t limits_entitlement(const struct job *job, const struct amount *amounts, int times)
{
    return entitlement(job, amounts, times, true);
}

uint64_t limits_entitlement_unclaimed(const struct job *job, const struct amount *amounts,
                                      int times)
{
    return entitlement(job, amounts, times, false);
}

bool limits_is_beyond(const struct queue *queue, const struct amount *amounts)
{
    bool deserves_any = false;
    EACH_VALUE (i, amounts) {
        const struct stake *stake = stake_of(&queue->account, amounts[i].resource);
        if (stake->deserved != UNSET && stake_staying(stake) > stake->deserved)
            return true;
        deserves_any |= stake->deserved != UNSET;
    }
    return !deserves_any;
}
