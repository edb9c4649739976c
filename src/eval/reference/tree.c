#include "eval/reference/tree.h"

#include "sched/queue/line.h"

#include <math.h>

static bool is_within(const struct job *job, const struct account *account)
{
    const struct account *above = &job->account;
    while (above != account && above->parent)
        above = &above->parent->account;
    return above == account || list_has(job->def.caps, account);
}

wide naive_use(const struct share *share, const struct account *account, int64_t resource,
               bool staying)
{
    wide use = 0;
    EACH_IN (i, &share->cluster->tasks) {
        const struct task *task = &share->cluster->tasks.at[i];
        if (task->owner && task->node != NO_NODE && !(staying && task->leaving) &&
            is_within(task_role(task)->job, account))
            use += amounts_value(task->group->spec->requests, resource);
    }
    return use;
}

static bool is_job_open(const struct share *share, const struct job *job)
{
    bool is_open = !job->progress.is_admitted;
    for (task_id id = 0; id < share->cluster->tasks.count; id++) {
        const struct task *task = task_at(share->cluster, id);
        bool waits =
            line_has(share, id) && (task->owner ? task_role(task)->job : &share->loose) == job;
        EACH_IN (i, &job->parked)
            waits &= job->parked.at[i].arrival != task->arrival;
        is_open |= waits;
    }
    return is_open && !job->is_parked;
}

bool naive_is_open(const struct share *share, const struct account *account)
{
    if (account->is_job)
        return is_job_open(share, (const struct job *)account);
    EACH_CHILD (child, (const struct queue *)account)
        if (naive_is_open(share, child))
            return true;
    return false;
}

static double fraction(wide part, wide whole)
{
    return whole > 0 ? (double)part / (double)whole : part > 0;
}

/* Of the cluster, with each open child scaled to the lowest share among them. */
static double scaled_use(const struct share *share, const struct account *account, int64_t resource)
{
    if (account->is_job)
        return fmin(fraction(naive_use(share, account, resource, true),
                             share->cluster->resources.at[resource]->total_capacity),
                    1);
    double lowest = INFINITY, use = 0;
    EACH_CHILD (child, (const struct queue *)account)
        if (naive_is_open(share, child))
            lowest = fmin(lowest, naive_share(share, child));
    EACH_CHILD (child, (const struct queue *)account) {
        double own = naive_share(share, child);
        use += scaled_use(share, child, resource) * (!naive_is_open(share, child) ? 1
                                                     : own > 0                    ? lowest / own
                                                                                  : 0);
    }
    return use;
}

double naive_share(const struct share *share, const struct account *account)
{
    enum measure measure = account->is_job ? OF_CLUSTER : share->policy.measure;
    double most = measure == OF_DESERVED ? -1 : 0;
    EACH_IN (i, &account->stakes) {
        const struct stake *stake = &account->stakes.at[i];
        const struct resource *resource = share->cluster->resources.at[stake->resource];
        wide use = naive_use(share, account, stake->resource, true);
        if (measure == OF_CLUSTER)
            most = fmax(most, fraction(use, resource->total_capacity));
        else if (measure == OF_DESERVED && stake->deserved != UNSET)
            most = fmax(most, fraction(use, stake->deserved));
        else if (measure == HIERARCHICAL && resource->total_used < resource->total_capacity)
            most = fmax(most, scaled_use(share, account, stake->resource));
    }
    if (measure == OF_DESERVED)
        return most < 0 ? 1 : most;
    return account->is_job ? most : most / ((const struct queue *)account)->def.weight;
}
