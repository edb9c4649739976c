#include "nomad/plan.h"

#include "nomad/doubts.h"
#include "nomad/evaluate.h"
#include "nomad/reconcile.h"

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
    EACH_IN (i, &nomad->rosters) {
        struct roster *roster = nomad->rosters.at[i];
        const struct nomad_job *job = roster->job;
        if (!roster->is_listed || job->is_stopped || job->is_launcher ||
            (job->is_dead && job_is_batch(job)) || map_find(&nomad->proposed, MAP_KEY(roster->key)))
            continue;
        if (job->queued)
            doubts_note_queued(nomad, job);
        if (nomad->shows_allocs)
            nomad_reconcile(plan, roster);
    }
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
