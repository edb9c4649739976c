#include "nomad/agenda.h"

#include "nomad/translate.h"

struct nomad_alloc *plan_want(struct nomad_plan *plan, struct roster *roster,
                              struct nomad_group *group, int64_t index,
                              struct nomad_alloc *predecessor)
{
    struct nomad *nomad = plan->nomad;
    struct nomad_alloc *alloc = must(arena_take(&nomad->arena, sizeof *alloc));
    *alloc = (struct nomad_alloc){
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
    must_push(&plan->made, alloc);
    must_push(&roster->agenda, alloc);
    if (!roster->is_waiting)
        must_push(&plan->waiting, roster);
    roster->is_waiting = true;
    roster->tried_at = UINT64_MAX;
    return alloc;
}

void plan_stop(struct nomad_plan *plan, struct nomad_alloc *alloc)
{
    translate_remove(plan->nomad, alloc);
    alloc->fate = alloc->id || alloc->is_canary ? FATE_STOPPED : FATE_DROPPED;
    plan->departures++;
}
