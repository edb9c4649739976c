/* Adds and stops allocations. Each change is saved in the undo log, so that a trial can revert
 * it. */
#include "nomad/scheduler/plan_state.h"

#include "nomad/scheduler/obstacles.h"
#include "nomad/scheduler/translate.h"

struct nomad_alloc *plan_add_alloc(struct nomad_plan *plan, struct job_record *record,
                                   struct nomad_group *group, int64_t index,
                                   struct nomad_alloc *predecessor)
{
    struct nomad *nomad = plan->nomad;
    struct nomad_alloc added = {record,
                                NULL,
                                group->name,
                                group,
                                index,
                                NO_TASK,
                                NO_NODE,
                                ALLOC_UNPLACED,
                                .penalty_nodes = predecessor && !job_is_system(group->job)
                                                     ? predecessor->penalty_nodes
                                                     : NULL,
                                .affects_verdict = record->is_proposed || !nomad->proposals.count,
                                .predecessor = predecessor};
    struct nomad_alloc *alloc =
        nomad->undo_log.depth
            ? undo_log_copy(&nomad->undo_log, &added, sizeof added)
            : memcpy(must(arena_take(&nomad->arena, sizeof added)), &added, sizeof added);
    if (!record->is_waiting) {
        UNDO_SAVE(&nomad->undo_log, record->is_waiting);
        UNDO_SAVE(&nomad->undo_log, record->to_place.count);
        UNDO_SAVE(&nomad->undo_log, record->allocs.count);
        must_push(&plan->waiting, record);
    }
    must_push(&plan->added, alloc);
    must_push(&record->to_place, alloc);
    record->is_waiting = true;
    record->departures_at_last_try = UINT64_MAX;
    return alloc;
}

void plan_stop_alloc(struct nomad_plan *plan, struct nomad_alloc *alloc)
{
    UNDO_SAVE(&plan->nomad->undo_log, *alloc);
    translate_remove(plan->nomad, alloc);
    alloc->plan_status = alloc->id || alloc->is_canary ? ALLOC_STOPPED : ALLOC_DROPPED;
    plan->departures++;
}

/* Makes up a group for an allocation whose job is known only from a list. Only its size is
 * known. */
static struct nomad_group *group_from_size(struct nomad *nomad, const struct nomad_alloc *alloc)
{
    struct nomad_group *group = NOMAD_NEW(nomad, struct nomad_group);
    *group = (struct nomad_group){
        alloc->job_record->job,
        alloc->group_name,
        atom_format(nomad->atoms, "%s.%s", alloc->job_record->key, alloc->group_name),
        .count = 1,
        .size = alloc->size,
        .network_mode = atom_text(nomad->atoms, "host"),
        .doubt = "it was placed again by its size alone; add the output of: nomad job inspect"};
    return group;
}

struct nomad_group *alloc_current_group(struct nomad *nomad, const struct nomad_alloc *alloc)
{
    const struct nomad_job *job = alloc->job_record->job;
    if (alloc->group && !alloc->is_canary &&
        job_awaits_promotion(alloc->job_record, alloc->group_name))
        return alloc->group;
    return job->group_count ? job_group(job, alloc->group_name) : group_from_size(nomad, alloc);
}
