/* Implements struct workload_ops for Nomad, where a workload is one group of a job. */
#include "nomad/whatif/simulation.h"

#include "nomad/scheduler/doubts.h"
#include "nomad/scheduler/obstacles.h"
#include "nomad/scheduler/translate.h"

static void add_groups(const struct nomad_job *job, bool is_proposed, struct workload_names *out)
{
    for (size_t i = 0; job && i < job->group_count; i++)
        must_push(out, (struct workload_name){job->groups[i].key, job->key, is_proposed});
}

static const char *name_of(struct nomad *nomad, const struct nomad_alloc *alloc)
{
    return alloc->group
               ? alloc->group->key
               : atom_format(nomad->atoms, "%s.%s", alloc->job_record->key, alloc->group_name);
}

static void list_names(struct simulation *sim, struct workload_names *out)
{
    struct nomad *nomad = nomad_sim_of(sim)->nomad;
    EACH_IN (i, &nomad->job_records)
        add_groups(nomad->job_records.at[i]->job, false, out);
    EACH_IN (i, &nomad->allocs)
        must_push(out, (struct workload_name){name_of(nomad, nomad->allocs.at[i]),
                                              nomad->allocs.at[i]->job_record->key});
    EACH_IN (i, &nomad->proposals)
        add_groups(nomad->proposals.at[i], true, out);
}

/* Returns whether the allocation is healthy, or would be once it starts. The replacement of an
 * unhealthy allocation is taken to be unhealthy too, unless its group has changed. */
static bool becomes_ready(const struct nomad *nomad, const struct nomad_alloc *alloc)
{
    while (!alloc->id && alloc->predecessor && alloc->predecessor->group == alloc->group)
        alloc = alloc->predecessor;
    return !(alloc->is_unhealthy || alloc->has_restarting_task) ||
           notes_is_accepted(&nomad->notes, ASSUME_READY);
}

/* Describes the allocation as it would be if it were running. */
static struct member member_if_running(struct nomad *nomad, const struct nomad_alloc *alloc)
{
    const struct nomad_job *job = alloc->job_record->job;
    const struct nomad_group *group = job_group(job, alloc->group_name);
    bool is_ready = becomes_ready(nomad, alloc) && !alloc->is_disconnected;
    return (struct member){
        ATOM(nomad->atoms, struct workload_id, name_of(nomad, alloc),
             atom_text(nomad->atoms, "group"), NULL,
             job && job_is_batch(job) ? STYLE_BATCH : STYLE_SERVICE),
        .task = nomad_alloc_name(nomad, alloc),
        .replicas = group && !job_is_system(job) ? (int32_t)group->count : 0,
        .max_parallel = group ? (int32_t)group->policies.migrate_parallel : 0,
        .is_ready = is_ready,
        .is_starting = is_ready && (alloc->is_pending || alloc->has_unstarted_task),
    };
}

/* Returns whether the allocation is one that its job still wants. */
static bool is_wanted(const struct nomad_alloc *alloc)
{
    const struct nomad_job *job = alloc->job_record->job;
    return alloc->status == CLIENT_ACTIVE && !alloc->is_stopping && !alloc->has_successor &&
           !(job && (job->is_stopped || (job->group_count && !job_group(job, alloc->group_name))));
}

static struct member member_of(struct simulation *sim, task_id task)
{
    struct nomad *nomad = nomad_sim_of(sim)->nomad;
    const struct nomad_alloc *alloc = nomad->alloc_of_task.at[task];
    return alloc_is_kept(alloc) && is_wanted(alloc) ? member_if_running(nomad, alloc)
                                                    : (struct member){0};
}

static void add_event(struct nomad *nomad, const struct nomad_alloc *alloc,
                      enum member_change change, struct member_events *out)
{
    must_push(out, (struct member_event){member_if_running(nomad, alloc), change});
}

/* Returns whether an allocation that has no node might get one in the real cluster. */
static bool may_fit_after_all(struct nomad *nomad, const struct nomad_alloc *alloc)
{
    struct notes_mark notes = notes_mark(&nomad->notes);
    bool may_fit = alloc->plan_status == ALLOC_UNPLACED && !alloc_is_skipped(alloc) &&
                   doubts_note_failure(nomad, alloc->group);
    notes_discard(&nomad->notes, nomad->atoms, notes);
    return may_fit;
}

/* A replacement that is preempted in its turn was not running before the removal, so only its
 * successor has an event. */
static void list_events(struct simulation *sim, struct member_events *out)
{
    struct nomad_sim *ns = nomad_sim_of(sim);
    struct map added = {0};
    EACH_IN (i, &ns->plan.added) {
        const struct nomad_alloc *alloc = ns->plan.added.at[i];
        if (alloc_is_kept(alloc))
            add_event(ns->nomad, alloc, MEMBER_RETURNS, out);
        else if (alloc->plan_status == ALLOC_EVICTED)
            must_slot(&added, alloc);
        else if (may_fit_after_all(ns->nomad, alloc))
            add_event(ns->nomad, alloc, MEMBER_MAY_RETURN, out);
    }
    EACH_IN (i, &ns->plan.evicted)
        if (is_wanted(ns->plan.evicted.at[i]) && !map_find(&added, MAP_KEY(ns->plan.evicted.at[i])))
            add_event(ns->nomad, ns->plan.evicted.at[i], MEMBER_PREEMPTED, out);
    EACH_IN (i, &ns->of_unknown_jobs)
        add_event(ns->nomad, ns->of_unknown_jobs.at[i], MEMBER_MAY_RETURN, out);
    map_free(&added);
}

static void withdraw_proposal(struct simulation *sim)
{
    struct nomad *nomad = nomad_sim_of(sim)->nomad;
    UNDO_SAVE(sim->undo_log, nomad->proposals.count);
    UNDO_SAVE(sim->undo_log, nomad->proposed);
    nomad->proposals.count = 0;
    nomad->proposed = (struct map){0};
}

const struct workload_ops nomad_workload_ops = {
    .list_names = list_names,
    .member_of = member_of,
    .list_events = list_events,
    .withdraw_proposal = withdraw_proposal,
};
