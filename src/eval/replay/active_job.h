/* A job from its arrival to its end, in simulated time: its pods, its queue and its gang. The
 * scheduler sees only the pods. */
#ifndef EVAL_REPLAY_ACTIVE_JOB_H
#define EVAL_REPLAY_ACTIVE_JOB_H

#include "eval/replay/run.h"

/* The pod is the first member, so that a task's pod can be cast to this struct. */
struct active_pod {
    struct pod pod;
    struct active_job *active;
    node_id node; /* as of the last time that the scheduler ran */
};

struct active_job {
    const struct trace_job *job;
    struct queue_result *queue;
    struct heap_entry ending; /* in the heap of end times while all the pods run */
    int64_t waiting_since, waited;
    /* How many of the pods have a node. */
    uint32_t bound;
    bool has_started;
    bool is_in_one_rack; /* when it last started */
    struct active_pod pods[];
};

/* Creates a job's pods, and adds them to the pending queue. Call active_job_remove() even after an
 * error. */
stow_status active_job_create(struct trace *trace, const struct trace_job *job,
                              struct policy policy, struct active_job **out, stow_error *err);
/* Removes the job's pods, and frees the job. */
void active_job_remove(struct trace *trace, struct active_job *active, bool has_finished);
/* Removes the gangs and queues that the jobs left behind. */
void active_jobs_clear(struct trace *trace);

/* Returns the pod of a task, or NULL if the task is a placeholder. */
struct active_pod *active_pod_of(const struct trace *trace, task_id task);

#endif
