#include "sched/queue/tiers.h"

#include "sched/queue/emulation.h"
#include "sched/queue/limits.h"
#include "sched/queue/usage.h"

/* The voters that would let this task of a job go. */
static unsigned votes_for(const struct preemptor *c, const struct task *task)
{
    const struct job *job = task_role(task)->job;
    unsigned votes = VOTER_PROTECTION;
    if (task->group->spec->priority < c->spec->priority)
        votes |= VOTER_PRIORITY;
    if (job->staying + job->finished > job->def.min_members)
        votes |= VOTER_GANG;
    if (queue_is_overused(job->entity.parent, task->group->spec->requests))
        votes |= VOTER_QUEUE_SHARE | VOTER_QUEUE_ORDER;
    usage_count_as_leaving(task, 1);
    if (entity_dominant_share(job->tree, &job->entity) >= job_share_with(c->job, c->spec->requests))
        votes |= VOTER_JOB_SHARE;
    usage_count_as_leaving(task, -1);
    return votes;
}

static bool is_reclaim(const struct preemptor *c, const struct task *task)
{
    return task_role(task)->job->entity.parent != c->job->entity.parent;
}

static bool is_candidate(const struct preemptor *c, const struct task *task)
{
    if (!task->owner || task->leaving || task->traits & TRAIT_PROTECTED)
        return false;
    const struct job *job = task_role(task)->job;
    return job != c->job && !(is_reclaim(c, task) && job->entity.parent->def.is_unreclaimable);
}

/* 0 if no tier offers any task on the node. */
static unsigned deciding_voters(const struct preemptor *c, const struct tiers *tiers, node_id node,
                                bool reclaims)
{
    const struct cluster *cluster = c->job->tree->cluster;
    for (size_t i = 0; i < MAX_TIERS && tiers->voters[i]; i++) {
        EACH_TASK_ON (id, cluster, node) {
            const struct task *task = task_at(cluster, id);
            if (is_candidate(c, task) && is_reclaim(c, task) == reclaims &&
                !(tiers->voters[i] & ~votes_for(c, task)))
                return tiers->voters[i];
        }
    }
    return 0;
}

size_t tiers_find_veto(struct preemptor *claim, const struct emulation *emulation,
                       const struct victim *victims, size_t count)
{
    const struct cluster *cluster = claim->job->tree->cluster;
    const struct tiers *const tiers[] = {&emulation->preempt, &emulation->reclaim};
    unsigned voters[] = {0, 0};
    size_t left = count;
    for (; left; left--) {
        const struct task *task = task_at(cluster, victims[left - 1].task);
        if (task->leaving || !task->owner)
            continue;
        bool reclaims = is_reclaim(claim, task);
        if (tiers[reclaims]->are_enabled) {
            if (!voters[reclaims])
                voters[reclaims] = deciding_voters(claim, tiers[reclaims], task->node, reclaims);
            if (!voters[reclaims] || voters[reclaims] & ~votes_for(claim, task))
                break;
        }
        usage_count_as_leaving(task, 1);
    }
    for (size_t i = left; i < count; i++)
        if (!task_at(cluster, victims[i].task)->leaving)
            usage_count_as_leaving(task_at(cluster, victims[i].task), -1);
    claim->voters = voters[0] | voters[1];
    return left ? left - 1 : count;
}
