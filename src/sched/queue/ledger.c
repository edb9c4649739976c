/* The sums of accounts. A change to a task costs a few additions at each level above it. */
#include "sched/queue/ledger.h"

#include "sched/queue/peer.h"
#include "sched/queue/stand_in.h"

enum {
    DESERTED_SECONDS = 10 /* for which stand-ins outlast the last real member */
};

bool ledger_ensure(struct share *share, struct account *account, int64_t resource)
{
    if (stake_of(account, resource))
        return true;
    if (account->parent && !ledger_ensure(share, &account->parent->account, resource))
        return false;
    share->are_amounts_stale |= !account->is_job;
    return vec_push(
        &account->stakes,
        (struct stake){.ceiling = UNSET, .limit = UNSET, .deserved = UNSET, .resource = resource});
}

static void add_above(struct account *account, int64_t resource, enum figure figure, wide amount)
{
    for (struct queue *queue = account->parent; queue; queue = queue->account.parent)
        stake_of(&queue->account, resource)->of[figure] += amount;
    struct queue *const *caps = account->is_job ? ((struct job *)account)->def.caps : NULL;
    EACH (i, caps)
        stake_of(&caps[i]->account, resource)->of[figure] += amount;
}

static void add_requests(const struct task *task, enum figure figure, int sign)
{
    struct account *account = &task_role(task)->job->account;
    const struct amount *requests = task->group->spec->requests;
    EACH_VALUE (i, requests) {
        wide amount = (wide)sign * requests[i].value;
        stake_of(account, requests[i].resource)->of[figure] += amount;
        add_above(account, requests[i].resource, figure, amount);
    }
}

void job_lend(struct job *job, struct amount amount)
{
    stake_of(&job->account, amount.resource)->of[USED] += amount.value;
    add_above(&job->account, amount.resource, USED, amount.value);
    order_touch(job->share, &job->account);
}

static void add_running(struct account *account, int64_t count)
{
    for (struct queue *queue = account->parent; queue; queue = queue->account.parent)
        queue->running += (uint32_t)count;
    struct queue *const *caps = account->is_job ? ((struct job *)account)->def.caps : NULL;
    EACH (i, caps)
        caps[i]->running += (uint32_t)count;
}

static void note_priority(struct job *job, int64_t priority)
{
    struct queue *queue = job->account.parent;
    job->lowest_priority = priority < job->lowest_priority ? priority : job->lowest_priority;
    queue->lowest_priority = priority < queue->lowest_priority ? priority : queue->lowest_priority;
}

void ledger_shift(struct account *account, int sign)
{
    EACH_IN (i, &account->stakes) {
        const struct stake *stake = &account->stakes.at[i];
        for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
            if (stake->of[figure])
                add_above(account, stake->resource, figure, sign * stake->of[figure]);
    }
    struct job *job = account->is_job ? (struct job *)account : NULL;
    add_running(account,
                sign * (int64_t)(job ? job->present > 0 : ((struct queue *)account)->running));
    if (job)
        note_priority(job, job->lowest_priority);
}

static void add_staying(struct role *role, int sign)
{
    role->staying += (uint32_t)sign;
    role->job->staying += (uint32_t)sign;
}

void ledger_follow(const struct task *task, enum task_state state, int sign)
{
    struct job *job = task_role(task)->job;
    if (state == TASK_EXISTS && !task->leaving)
        add_requests(task, ASKED, sign);
    if (state == TASK_EXISTS && !task_is_stand_in(task) && !(job->members += (uint32_t)sign))
        job->deserted_at = job->share->cluster->now;
    if (state == TASK_HOLDS)
        add_requests(task, CLAIMED, sign);
    if (state == TASK_IS_BOUND) {
        add_requests(task, USED, sign);
        if (task->leaving)
            add_requests(task, LEAVING, sign);
        else
            add_staying(task_role(task), sign);
        note_priority(job, task->group->spec->priority);
    }
    if (state != TASK_EXISTS) {
        bool was_present = job->present;
        job->present += (uint32_t)sign;
        if (was_present != (job->present > 0))
            add_running(&job->account, sign);
    }
    order_touch(job->share, &job->account);
}

void ledger_pretend(const struct task *task, int sign)
{
    if (!task->owner)
        return;
    add_requests(task, LEAVING, sign);
    add_staying(task_role(task), -sign);
}

static void set_figure(struct job *job, struct stake *stake, enum figure figure, wide value)
{
    if (value == stake->of[figure])
        return;
    add_above(&job->account, stake->resource, figure, value - stake->of[figure]);
    stake->of[figure] = value;
    job->share->are_amounts_stale |=
        (figure == DEMAND || figure == PEER_DEMAND) && job->share->policy.derives_deserved;
}

static void settle_for_peer(struct job *job, struct stake *stake)
{
    const struct job_def *def = &job->def;
    wide least = amounts_value(def->minimum, stake->resource);
    bool is_queued = def->peer->queues_minimums && job->progress.is_admitted &&
                     !job->progress.has_had_minimum && !def->is_barred;
    set_figure(job, stake, QUEUED, is_queued ? wide_max(least - stake_staying(stake), 0) : 0);
    set_figure(job, stake, FULFILLED, wide_min(least, stake_staying(stake)));
    set_figure(job, stake, PEER_DEMAND,
               def->is_barred && !def->is_closed_out ? stake_staying(stake) : stake->of[ASKED]);
}

void ledger_settle(struct job *job)
{
    struct job_progress *progress = &job->progress;
    const struct amount *minimum = job->def.minimum;
    bool has_minimum = minimum != NULL, holds = job->def.has_stand_ins && progress->is_formed;
    EACH_VALUE (i, minimum)
        has_minimum &= account_sum(&job->account, minimum[i].resource, USED) >= minimum[i].value;
    progress->has_had_minimum |= has_minimum;
    bool is_out = job->def.is_barred || progress->is_hopeless;
    bool may_hold = progress->is_admitted && !progress->is_stuck && !is_out && !job->def.peer;
    holds &= job->present > job->staying;
    EACH_IN (i, &job->account.stakes) {
        struct stake *stake = &job->account.stakes.at[i];
        wide least = progress->has_had_minimum ? 0 : amounts_value(minimum, stake->resource);
        set_figure(job, stake, HELD,
                   may_hold ? wide_max(least - stake->of[USED] - stake->of[CLAIMED], 0) : 0);
        set_figure(job, stake, DEMAND,
                   is_out ? stake_staying(stake) : wide_max(least, stake->of[ASKED]));
        holds |= stake->of[HELD] > 0;
        if (job->def.peer)
            settle_for_peer(job, stake);
    }
    heap_remove(&job->holding);
    int64_t ends_at = job->def.has_stand_ins && !job->members ? job->deserted_at + DESERTED_SECONDS
                      : job->def.patience ? progress->alive_at + job->def.patience
                                          : NEVER;
    if (holds) /* its place in the heap was reserved with the job */
        heap_add(&job->share->holding, &job->holding, ends_at, job->account.serial);
}

wide share_pool(const struct share *share, int64_t resource)
{
    const struct resource *whole = share->cluster->resources.at[resource];
    if (share_peer(share) && share_peer(share)->divides_total)
        return whole->total_capacity;
    wide outside = whole->total_used - account_sum(&share->root.account, resource, USED);
    return wide_max(whole->total_capacity - outside, 0);
}

double account_dominant_share(const struct share *share, const struct account *account)
{
    double most = 0;
    EACH_IN (i, &account->stakes) {
        const struct stake *stake = &account->stakes.at[i];
        wide whole = share->cluster->resources.at[stake->resource]->total_capacity;
        wide used = stake_staying(stake);
        double part = whole ? wide_as_real(used) / wide_as_real(whole)
                            : used > 0 && !share->policy.only_orders;
        most = part > most ? part : most;
    }
    return most;
}
