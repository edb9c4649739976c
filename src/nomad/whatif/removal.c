/* Implements struct removal_ops for Nomad: stops the allocations of a node that is drained or
 * lost, and places their replacements. */
#include "nomad/whatif/simulation.h"

#include "nomad/scheduler/obstacles.h"
#include "nomad/scheduler/translate.h"

/* Prepares for removing nodes. A removal frees no capacity on the remaining nodes, so allocations
 * that are blocked are not tried again. */
static void prepare(struct simulation *sim, enum removal_mode how)
{
    struct nomad_sim *ns = nomad_sim_of(sim);
    cluster_allow_disabling_nodes(sim->cluster, OUTSIDE_BY_STATE);
    census_discard(&sim->census);
    ns->nomad->disabled_node_state = atom_text(sim->atoms, how == DRAINED ? "draining" : "down");
    EACH_IN (i, &ns->plan.waiting) {
        ns->plan.waiting.at[i]->to_place.count = 0;
        ns->plan.waiting.at[i]->is_waiting = false;
    }
}

struct task_impact nomad_impact_on(struct simulation *sim, task_id task, enum removal_mode how)
{
    const struct nomad *nomad = nomad_sim_of(sim)->nomad;
    const struct nomad_alloc *alloc = nomad->alloc_of_task.at[task];
    const struct nomad_job *job = alloc->job_record->job;
    const struct nomad_group *group = job_group(job, alloc->group_name);
    if (job && job_is_system(job))
        return (struct task_impact){IMPACT_PINNED};
    if (!alloc_is_live(alloc) || alloc->has_successor ||
        (job && (job->is_stopped || (job->group_count && !group))))
        return (struct task_impact){IMPACT_ENDING};
    uint64_t warnings = group && group->is_sticky ? BIT(WARNING_LOCAL_DATA) : 0;
    for (size_t i = 0; how == DRAINED && group && i < list_count(group->volumes); i++)
        warnings |= group->volumes[i]->is_read_only ? 0 : BIT(WARNING_HOST_DATA);
    if (how == DRAINED && job && job_is_batch(job))
        return (struct task_impact){IMPACT_ENDING, (unsigned)(warnings | BIT(WARNING_UNFINISHED))};
    if (how == UNREACHABLE && obstacle_while_disconnected(nomad, alloc))
        return (struct task_impact){IMPACT_LOST,
                                    (unsigned)(warnings | BIT(WARNING_STAYS_ON_DEAD_NODE)),
                                    WARNING_STAYS_ON_DEAD_NODE};
    return (struct task_impact){IMPACT_REPLACED, (unsigned)warnings};
}

static void displace(struct simulation *sim, task_id task, enum removal_mode how)
{
    struct nomad_sim *ns = nomad_sim_of(sim);
    struct nomad_alloc *alloc = ns->nomad->alloc_of_task.at[task];
    struct task_impact impact = nomad_impact_on(sim, task, how);
    plan_stop_alloc(&ns->plan, alloc);
    ns->displaced++;
    if (impact.warnings & BIT(WARNING_UNFINISHED))
        must_push(&ns->unfinished, alloc->job_record->key);
    if (impact.kind != IMPACT_REPLACED)
        return;
    if (!alloc->job_record->job) {
        must_push(&ns->of_unknown_jobs, alloc);
        return;
    }
    struct nomad_group *group = alloc_current_group(ns->nomad, alloc);
    struct nomad_alloc *added =
        plan_add_alloc(&ns->plan, alloc->job_record, group, alloc->index, alloc);
    added->affects_verdict = true;
    added->obstacle =
        how == DRAINED ? NULL : obstacle_after_loss(ns->nomad, alloc, group, how == DELETED);
}

static void place_replacements(struct simulation *sim, bool may_stop, struct outcome *out)
{
    (void)may_stop;
    nomad_plan_evaluate_waiting(&nomad_sim_of(sim)->plan);
    nomad_sim_tally(nomad_sim_of(sim), out);
}

const struct removal_ops nomad_removal_ops = {
    .prepare = prepare,
    .impact_on = nomad_impact_on,
    .displace = displace,
    .place_replacements = place_replacements,
    .warning_texts =
        {
            [WARNING_LOCAL_DATA] =
                ("has a sticky ephemeral disk, whose data follows it only if migrate is set "
                 "and the node is up"),
            [WARNING_STAYS_ON_DEAD_NODE] =
                ("is not replaced until its lost_after has passed: it has replace = false, no "
                 "reschedule attempt left, or an unfinished deployment"),
            [WARNING_HOST_DATA] = "writes to a host volume, whose contents stay behind",
            [WARNING_UNFINISHED] = ("is batch work: the drain waits for it until its deadline, and "
                                    "then stops it for good"),
        },
};
