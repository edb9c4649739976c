/* Runs the reconciler and the evaluations of all jobs, in the order of their priorities. */
#include "nomad/scheduler/plan.h"

#include "base/core/mix.h"
#include "nomad/scheduler/evaluate.h"
#include "nomad/scheduler/reconcile.h"

/* Returns a job's rank in the order of evaluation, where the highest goes first. A system job
 * reaches a new node before any other job, whatever their priorities. A rerun breaks ties at
 * random. */
static int64_t evaluation_rank(const struct nomad_plan *plan, const struct job_record *record)
{
    const struct nomad *nomad = plan->nomad;
    const struct perturbation *perturbation = &nomad->cluster->perturbation;
    int64_t priority = nomad->has_new_nodes && job_is_system(record->job) ? INT32_MAX
                       : perturbation->ignores_priority                   ? 0
                                                                          : record->job->priority;
    return priority * (INT64_C(1) << 20) +
           (perturbation->shuffle_seed
                ? (int64_t)(mix(perturbation->shuffle_seed, record->sort_index) >> 44)
                : 0);
}

/* Returns the most urgent waiting job that has not been tried since capacity was last freed, or
 * NULL. */
static struct job_record *next_to_try(struct nomad_plan *plan)
{
    struct job_record *best = NULL;
    size_t left = 0;
    EACH_IN (i, &plan->waiting) {
        struct job_record *record = plan->waiting.at[i];
        if (!(record->is_waiting = record->to_place.count))
            continue;
        plan->waiting.at[left++] = record;
        if (record->departures_at_last_try != plan->departures &&
            (!best || evaluation_rank(plan, record) > evaluation_rank(plan, best)))
            best = record;
    }
    plan->waiting.count = left;
    return best;
}

static void evaluate(struct nomad_plan *plan, struct job_record *record)
{
    /* Record the count first, since a later group's rollout may free capacity for an earlier
     * group. */
    record->departures_at_last_try = plan->departures;
    nomad_evaluate(plan, record);
}

void nomad_plan_evaluate_waiting(struct nomad_plan *plan)
{
    for (struct job_record *record; (record = next_to_try(plan));)
        evaluate(plan, record);
}

void nomad_plan_job(struct nomad_plan *plan, const struct nomad_job *job)
{
    struct nomad *nomad = plan->nomad;
    struct job_record *record = nomad_job_record(nomad, job->key);
    UNDO_SAVE(&nomad->undo_log, record->job);
    UNDO_SAVE(&nomad->undo_log, record->is_proposed);
    record->job = job;
    record->is_proposed = true;
    if (job_is_parent(job))
        notes_assume(&nomad->notes,
                     atom_format(nomad->atoms, "%s is launched once, now", job->key));
    nomad_reconcile(plan, record);
    evaluate(plan, record);
    nomad_plan_evaluate_waiting(plan);
}

void nomad_plan_reconcile_existing(struct nomad_plan *plan)
{
    struct nomad *nomad = plan->nomad;
    EACH_IN (i, &nomad->job_records) {
        struct job_record *record = nomad->job_records.at[i];
        const struct nomad_job *job = record->job;
        if (!record->has_own_entry || job->is_stopped || job_is_parent(job) ||
            (job->is_dead && job_is_batch(job)) || map_find(&nomad->proposed, MAP_KEY(record->key)))
            continue;
        if (nomad->shows_allocs && !record->is_complete) {
            nomad_reconcile(plan, record);
            record->is_complete = !record->is_waiting && !job_is_system(job);
        }
    }
}

size_t nomad_plan_unplaced_count(const struct nomad_plan *plan)
{
    size_t count = 0;
    EACH_IN (i, &plan->added)
        count += plan->added.at[i]->plan_status == ALLOC_UNPLACED;
    return count;
}

void nomad_plan_all(struct nomad_plan *plan)
{
    struct nomad *nomad = plan->nomad;
    nomad_plan_reconcile_existing(plan);
    nomad_plan_evaluate_waiting(plan);
    /* A rerun reorders the proposals, unless two are versions of one job. */
    size_t count = nomad->proposals.count, seed = nomad->cluster->perturbation.shuffle_seed;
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
    vec_free(&plan->added);
    vec_free(&plan->evicted);
    vec_free(&plan->waiting);
    decision_free(&plan->decision);
}
