/* The jobs that run or wait now, with their deadlines. A job here is what starts and ends as one: a
 * task, the waiting members of a gang, or the tasks that an admission step such as Kueue lets in
 * together. All changes are made in trials. */
#ifndef WHATIF_QUESTIONS_TIMED_JOBS_H
#define WHATIF_QUESTIONS_TIMED_JOBS_H

#include "sched/queue/tree.h"
#include "whatif/questions/simulation.h"

/* A job's place in a queue that is served by priority, and then by age. */
struct queue_place {
    const void *queue; /* NULL if nothing is known of the order */
    int64_t priority, created;
    bool is_strict; /* no job passes one that cannot start */
};

struct timed_job {
    const char *name;    /* tasks that users see as one job have the same */
    size_t first, count; /* its entries in `tasks` */
    /* It has ended by the first of these: a time, the seconds after its admission, and the seconds
     * after its last task got a node. Each may be NEVER. */
    int64_t ends_at, admitted_seconds, run_seconds;
    int64_t grace_seconds; /* how long its tasks keep their room once they are evicted */
    bool is_in_doubt;      /* it may fit, or take room, otherwise than the engine says */
    bool needs_admission;
    bool is_preempted; /* the admission step has stopped it */
    bool has_ended;

    /* The rest is for jobs that have an admission step. */
    const void *quota; /* jobs that draw on the same quotas have the same */
    const void *asks;  /* equal for jobs of one queue whose equal tasks are admitted alike */
    struct queue_place place;
    bool may_preempt_for_quota;
    size_t admission_cost; /* of one try, in tries to place one task */
    void *frontend_data;
};

struct timed_jobs {
    struct simulation *sim;
    struct queue_tree *tree;
    VEC(struct timed_job) list;
    VEC(task_id) tasks;       /* NO_TASK for a task that has ended, or that was not admitted */
    struct timed_job *target; /* the job that is asked about */
    task_id target_task;      /* the task that must get a node; NO_TASK for all of the job's */
    const char *doubt;        /* why it might not start even where it seems to fit, or NULL */
    const char *proviso;      /* see struct start_answer */
};

/* What is known about a job that has just been admitted. */
struct admission_room {
    const struct amount *spare; /* the quota that is left, of the resources that the job uses */
    const struct job_topology *topology; /* that the admission step keeps it to, or NULL */
    bool has_other_topology;             /* it keeps to one that is not described here */
};

/* What a frontend supplies for start.h. */
struct start_ops {
    /* Lists the jobs, and places nothing. Every task is in the engine, and the waiting ones that
     * need no admission are in their pending queues. It leaves out tasks that stay as long as their
     * node, and sets no target if the task that `why` last explained is not waiting. */
    void (*list)(struct timed_jobs *jobs);
    /* Admits the jobs whose turn has come. Their tasks get new ids, and join the pending queues. */
    void (*admit)(struct timed_jobs *jobs);
    /* Admits one job as if no other were waiting, and without preempting, or returns false. */
    bool (*admit_alone)(struct timed_jobs *jobs, struct timed_job *job, struct admission_room *out);
    /* Removes the job's tasks, and returns its quota. */
    void (*end)(struct timed_jobs *jobs, struct timed_job *job);
    /* Sets the doubt, if there is one about how the target's tasks have got their nodes. */
    void (*check_target)(struct timed_jobs *jobs);
};

/* Loops over pointers to the ids of a job's tasks that exist. */
#define EACH_TIMED_TASK(id, jobs, job)                                                             \
    EACH_OF (task_id, id, (jobs)->tasks.at + (job)->first, (job)->count)                           \
        if (*(id) != NO_TASK)

static inline int64_t time_sooner(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Either may be NEVER. */
static inline int64_t time_after(int64_t time, int64_t seconds)
{
    return seconds >= NEVER - time ? NEVER : time + seconds;
}

/* Returns the job of the queue tree that its first task is in. */
const struct job *timed_job_in_tree(const struct timed_jobs *jobs, const struct timed_job *job);
/* Returns how many of the job's tasks have a node. */
size_t timed_job_bound(const struct timed_jobs *jobs, const struct timed_job *job);
bool timed_job_waits(const struct timed_jobs *jobs, const struct timed_job *job);
/* Returns whether the job has a node or quota, which its end would free. */
bool timed_job_holds_room(const struct timed_jobs *jobs, const struct timed_job *job);
/* Returns whether `job` comes after `other` in one queue. */
bool queue_place_is_behind(struct queue_place job, struct queue_place other);

/* Does nothing if the job has ended. */
void timed_job_end(struct timed_jobs *jobs, struct timed_job *job);
/* Drops every hold, so that jobs can be tried as if no other were waiting. */
void timed_jobs_drop_holds(struct timed_jobs *jobs);
/* Places the waiting tasks of an admitted job, without evicting. Returns whether all fit. */
bool timed_job_place(struct timed_jobs *jobs, const struct timed_job *job);
/* Admits the job if needed, and places it. Call it in a trial. */
bool timed_job_start_alone(struct timed_jobs *jobs, struct timed_job *job);
/* Returns what timed_job_start_alone() would, and changes nothing. */
bool timed_job_fits_alone(struct timed_jobs *jobs, struct timed_job *job);

#endif
