#include "nomad/plan.h"

#include "nomad/evaluate.h"
#include "nomad/reconcile.h"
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

static struct roster *next_to_try(struct nomad_plan *plan)
{
    struct roster *best = NULL;
    size_t left = 0;
    EACH_IN (i, &plan->waiting) {
        struct roster *roster = plan->waiting.at[i];
        if (!(roster->is_waiting = roster->agenda.count))
            continue;
        plan->waiting.at[left++] = roster;
        if (roster->tried_at != plan->departures &&
            (!best || roster->job->priority > best->job->priority))
            best = roster;
    }
    plan->waiting.count = left;
    return best;
}

static void evaluate(struct nomad_plan *plan, struct roster *roster)
{
    /* A later group's rollout may free room for an earlier one that failed. */
    roster->tried_at = plan->departures;
    nomad_evaluate(plan, roster);
}

static void settle(struct nomad_plan *plan)
{
    for (struct roster *roster; (roster = next_to_try(plan));)
        evaluate(plan, roster);
}

void nomad_plan_job(struct nomad_plan *plan, const struct nomad_job *job)
{
    struct nomad *nomad = plan->nomad;
    struct roster *roster = nomad_roster(nomad, job->key);
    roster->job = job;
    roster->is_proposed = true;
    if (job->is_launcher)
        notes_assume(&nomad->notes,
                     atom_format(nomad->atoms, "%s is launched once, now", job->key));
    nomad_reconcile(plan, roster);
    evaluate(plan, roster);
    settle(plan);
}

void nomad_plan_demand(struct nomad_plan *plan)
{
    struct nomad *nomad = plan->nomad;
    struct map proposed = {0};
    EACH_IN (i, &nomad->proposals)
        must_slot(&proposed, nomad->proposals.at[i]->key);
    for (size_t i = 0; nomad->shows_allocs && i < nomad->rosters.count; i++) {
        struct roster *roster = nomad->rosters.at[i];
        const struct nomad_job *job = roster->job;
        if (roster->is_listed && !job->is_stopped && !job->is_launcher &&
            !(job->is_dead && job_is_batch(job)) && !map_find(&proposed, MAP_KEY(roster->key)))
            nomad_reconcile(plan, roster);
    }
    map_free(&proposed);
}

size_t nomad_plan_waiting(const struct nomad_plan *plan)
{
    size_t count = 0;
    EACH_IN (i, &plan->made)
        count += plan->made.at[i]->fate == FATE_WAITS;
    return count;
}

void nomad_plan_all(struct nomad_plan *plan)
{
    struct nomad *nomad = plan->nomad;
    nomad_plan_demand(plan);
    settle(plan);
    EACH_IN (i, &nomad->proposals)
        nomad_plan_job(plan, nomad->proposals.at[i]);
}

void nomad_plan_free(struct nomad_plan *plan)
{
    vec_free(&plan->made);
    vec_free(&plan->evicted);
    vec_free(&plan->waiting);
    decision_free(&plan->decision);
}
