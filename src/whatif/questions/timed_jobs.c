/* Implements timed_jobs.h. */
#include "whatif/questions/timed_jobs.h"

#include "sched/queue/scheduling_cycle.h"
#include "whatif/questions/trial.h"

const struct job *timed_job_in_tree(const struct timed_jobs *jobs, const struct timed_job *job)
{
    EACH_TIMED_TASK (id, jobs, job)
        return queue_tree_job_of(jobs->tree, *id);
    return &jobs->tree->default_job;
}

size_t timed_job_bound(const struct timed_jobs *jobs, const struct timed_job *job)
{
    size_t count = 0;
    EACH_TIMED_TASK (id, jobs, job)
        count += task_at(jobs->sim->cluster, *id)->node != NO_NODE;
    return count;
}

bool timed_job_waits(const struct timed_jobs *jobs, const struct timed_job *job)
{
    EACH_TIMED_TASK (id, jobs, job)
        if (task_at(jobs->sim->cluster, *id)->node == NO_NODE)
            return true;
    return job->needs_admission && !job->has_ended;
}

bool timed_job_holds_room(const struct timed_jobs *jobs, const struct timed_job *job)
{
    return !job->has_ended && !job->needs_admission && (job->quota || timed_job_bound(jobs, job));
}

bool queue_place_is_behind(struct queue_place job, struct queue_place other)
{
    return job.queue && job.queue == other.queue &&
           (job.priority != other.priority ? job.priority < other.priority
                                           : job.created > other.created);
}

void timed_job_end(struct timed_jobs *jobs, struct timed_job *job)
{
    if (job->has_ended)
        return;
    jobs->sim->ops->start->end(jobs, job);
    UNDO_SAVE(jobs->sim->undo_log, job->has_ended);
    job->has_ended = true;
}

void timed_jobs_drop_holds(struct timed_jobs *jobs)
{
    struct cluster *cluster = jobs->sim->cluster;
    while (cluster->holders.count)
        must_succeed(
            task_hold(cluster, cluster->holders.at[cluster->holders.count - 1], NO_NODE, 0));
}

static bool place_task(struct attempt *attempt, task_id task, bool reports)
{
    struct job *job = queue_tree_job_of(attempt->tree, task);
    attempt->tree->are_amounts_stale |= !attempt->job;
    queue_tree_refresh(attempt->tree);
    if (!attempt->job && job_fails_admission(job, &attempt->obstacle))
        return false;
    stow_status status = attempt_prepare(attempt, job, task);
    if (status == STOW_OK && !attempt->obstacle.kind)
        status = attempt_run(attempt, ATTEMPT_WITHOUT_EVICTING);
    must_have_memory(status != STOW_ENOMEM);
    bool fits = status == STOW_OK && !attempt->obstacle.kind && attempt->placed.count;
    if (fits && reports && attempt->tree->on_attempt)
        attempt->tree->on_attempt(attempt->tree->context, attempt);
    return fits;
}

bool timed_job_place(struct timed_jobs *jobs, const struct timed_job *job)
{
    struct attempt attempt = {jobs->tree};
    bool fits = true;
    EACH_TIMED_TASK (id, jobs, job)
        while (fits && task_at(jobs->sim->cluster, *id)->node == NO_NODE)
            fits = place_task(&attempt, *id, job == jobs->target);
    attempt_free(&attempt);
    if (fits && job == jobs->target)
        jobs->sim->ops->start->check_target(jobs);
    return fits;
}

bool timed_job_start_alone(struct timed_jobs *jobs, struct timed_job *job)
{
    struct admission_room unused;
    return (!job->needs_admission || jobs->sim->ops->start->admit_alone(jobs, job, &unused)) &&
           timed_job_place(jobs, job);
}

bool timed_job_fits_alone(struct timed_jobs *jobs, struct timed_job *job)
{
    struct trial trial = trial_begin(jobs->sim);
    bool fits = timed_job_start_alone(jobs, job);
    trial_undo(jobs->sim, trial);
    return fits;
}
