#include "nomad/scheduler/plan.h"

#include "base/core/mix.h"
#include "nomad/scheduler/evaluate.h"
#include "nomad/scheduler/reconcile.h"

/* A system job is on a new node before any other, whatever their priorities. */
static int64_t urgency(const struct nomad_plan *plan, const struct roster *roster)
{
    const struct nomad *nomad = plan->nomad;
    const struct chance *chance = &nomad->cluster->chance;
    int64_t priority = nomad->has_new_nodes && job_is_per_node(roster->job) ? INT32_MAX
                       : chance->ignores_priority                           ? 0
                                                                            : roster->job->priority;
    return priority * (INT64_C(1) << 20) +
           (chance->seed ? (int64_t)(mix(chance->seed, roster->serial) >> 44) : 0);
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
            (!best || urgency(plan, roster) > urgency(plan, best)))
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

void nomad_plan_settle(struct nomad_plan *plan)
{
    for (struct roster *roster; (roster = next_to_try(plan));)
        evaluate(plan, roster);
}

void nomad_plan_job(struct nomad_plan *plan, const struct nomad_job *job)
{
    struct nomad *nomad = plan->nomad;
    struct roster *roster = nomad_roster(nomad, job->key);
    TRAIL(&nomad->trail, roster->job);
    TRAIL(&nomad->trail, roster->is_proposed);
    roster->job = job;
    roster->is_proposed = true;
    if (job_is_launcher(job))
        notes_assume(&nomad->notes,
                     atom_format(nomad->atoms, "%s is launched once, now", job->key));
    nomad_reconcile(plan, roster);
    evaluate(plan, roster);
    nomad_plan_settle(plan);
}

void nomad_plan_demand(struct nomad_plan *plan)
{
    struct nomad *nomad = plan->nomad;
    EACH_IN (i, &nomad->rosters) {
        struct roster *roster = nomad->rosters.at[i];
        const struct nomad_job *job = roster->job;
        if (!roster->is_listed || job->is_stopped || job_is_launcher(job) ||
            (job->is_dead && job_is_batch(job)) || map_find(&nomad->proposed, MAP_KEY(roster->key)))
            continue;
        if (nomad->shows_allocs && !roster->is_complete) {
            nomad_reconcile(plan, roster);
            roster->is_complete = !roster->is_waiting && !job_is_per_node(job);
        }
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
    nomad_plan_settle(plan);
    /* Versions of one job keep their order. */
    size_t count = nomad->proposals.count, seed = nomad->cluster->chance.seed;
    bool is_shuffled = seed && nomad->proposed.count == count;
    for (size_t i = 0; i < count; i++)
        nomad_plan_job(
            plan,
            nomad->proposals
                .at[!is_shuffled ? i
                                 : (mix(seed, 0) % count + (seed % 2 ? count - i : i)) % count]);
}

void nomad_plan_free(struct nomad_plan *plan)
{
    vec_free(&plan->made);
    vec_free(&plan->evicted);
    vec_free(&plan->waiting);
    decision_free(&plan->decision);
}
