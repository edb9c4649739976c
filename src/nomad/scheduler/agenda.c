#include "nomad/scheduler/agenda.h"

#include "nomad/scheduler/obstacles.h"
#include "nomad/scheduler/translate.h"

struct nomad_alloc *plan_want(struct nomad_plan *plan, struct roster *roster,
                              struct nomad_group *group, int64_t index,
                              struct nomad_alloc *predecessor)
{
    struct nomad *nomad = plan->nomad;
    struct nomad_alloc made = {
        roster,
        NULL,
        group->name,
        group,
        index,
        NO_TASK,
        NO_NODE,
        FATE_WAITS,
        .shunned = predecessor && !job_is_per_node(group->job) ? predecessor->shunned : NULL,
        .counts = roster->is_proposed || !nomad->proposals.count,
        .predecessor = predecessor};
    struct nomad_alloc *alloc =
        nomad->trail.depth
            ? trail_copy(&nomad->trail, &made, sizeof made)
            : memcpy(must(arena_take(&nomad->arena, sizeof made)), &made, sizeof made);
    if (!roster->is_waiting) {
        TRAIL(&nomad->trail, roster->is_waiting);
        TRAIL(&nomad->trail, roster->agenda.count);
        TRAIL(&nomad->trail, roster->allocs.count);
        must_push(&plan->waiting, roster);
    }
    must_push(&plan->made, alloc);
    must_push(&roster->agenda, alloc);
    roster->is_waiting = true;
    roster->tried_at = UINT64_MAX;
    return alloc;
}

void plan_stop(struct nomad_plan *plan, struct nomad_alloc *alloc)
{
    TRAIL(&plan->nomad->trail, *alloc);
    translate_remove(plan->nomad, alloc);
    alloc->fate = alloc->id || alloc->is_canary ? FATE_STOPPED : FATE_DROPPED;
    plan->departures++;
}

/* All that a list of allocations tells of a group is its size. */
static struct nomad_group *group_like(struct nomad *nomad, const struct nomad_alloc *alloc)
{
    struct nomad_group *group = NOMAD_NEW(nomad, struct nomad_group);
    *group = (struct nomad_group){
        alloc->roster->job,
        alloc->group_name,
        atom_format(nomad->atoms, "%s.%s", alloc->roster->key, alloc->group_name),
        .count = 1,
        .size = alloc->size,
        .network_mode = atom_text(nomad->atoms, "host"),
        .doubt = "it was placed again by its size alone; add the output of: nomad job inspect"};
    return group;
}

struct nomad_group *alloc_current_group(struct nomad *nomad, const struct nomad_alloc *alloc)
{
    const struct nomad_job *job = alloc->roster->job;
    if (alloc->group && !alloc->is_canary &&
        roster_awaits_promotion(alloc->roster, alloc->group_name))
        return alloc->group;
    return job->group_count ? job_group(job, alloc->group_name) : group_like(nomad, alloc);
}
