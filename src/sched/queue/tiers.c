/* Collects the votes of Volcano's plugins on each victim. */
#include "sched/queue/tiers.h"

#include "sched/queue/emulation.h"
#include "sched/queue/limits.h"
#include "sched/queue/usage.h"

/* Returns the set of voters that would allow this task's eviction. The task belongs to a job. */
static unsigned votes_for(const struct preemptor *p, const struct task *task)
{
    const struct job *job = task_role(task)->job;
    unsigned votes = VOTER_PROTECTION;
    if (task->group->spec->priority < p->spec->priority)
        votes |= VOTER_PRIORITY;
    if (job->staying + job->finished > job->def.min_members)
        votes |= VOTER_GANG;
    if (queue_is_overused(job->entity.parent, task->group->spec->requests))
        votes |= VOTER_QUEUE_SHARE | VOTER_QUEUE_ORDER;
    usage_count_as_terminating(task, 1);
    if (entity_dominant_share(job->tree, &job->entity) >= job_share_with(p->job, p->spec->requests))
        votes |= VOTER_JOB_SHARE;
    usage_count_as_terminating(task, -1);
    return votes;
}

static bool is_reclaim(const struct preemptor *p, const struct task *task)
{
    return task_role(task)->job->entity.parent != p->job->entity.parent;
}

static bool is_candidate(const struct preemptor *p, const struct task *task)
{
    if (!task->owner || task->terminating || task->traits & TRAIT_PROTECTED)
        return false;
    const struct job *job = task_role(task)->job;
    return job != p->job && !(is_reclaim(p, task) && job->entity.parent->def.is_unreclaimable);
}

/* Returns the voters of the first tier that allows some eviction on the node, or 0 if none does. */
static unsigned deciding_voters(const struct preemptor *p, const struct tiers *tiers, node_id node,
                                bool reclaims)
{
    const struct cluster *cluster = p->job->tree->cluster;
    for (size_t i = 0; i < MAX_TIERS && tiers->voters[i]; i++) {
        EACH_TASK_ON (id, cluster, node) {
            const struct task *task = task_at(cluster, id);
            if (is_candidate(p, task) && is_reclaim(p, task) == reclaims &&
                !(tiers->voters[i] & ~votes_for(p, task)))
                return tiers->voters[i];
        }
    }
    return 0;
}

size_t tiers_find_veto(struct preemptor *p, const struct emulation *emulation,
                       const struct victim *victims, size_t count)
{
    const struct cluster *cluster = p->job->tree->cluster;
    const struct tiers *const tiers[] = {&emulation->preempt, &emulation->reclaim};
    unsigned voters[] = {0, 0};
    size_t left = count;
    for (; left; left--) {
        const struct task *task = task_at(cluster, victims[left - 1].task);
        if (task->terminating || !task->owner)
            continue;
        bool reclaims = is_reclaim(p, task);
        if (tiers[reclaims]->are_enabled) {
            if (!voters[reclaims])
                voters[reclaims] = deciding_voters(p, tiers[reclaims], task->node, reclaims);
            if (!voters[reclaims] || voters[reclaims] & ~votes_for(p, task))
                break;
        }
        usage_count_as_terminating(task, 1);
    }
    for (size_t i = left; i < count; i++)
        if (!task_at(cluster, victims[i].task)->terminating)
            usage_count_as_terminating(task_at(cluster, victims[i].task), -1);
    p->voters = voters[0] | voters[1];
    return left ? left - 1 : count;
}
