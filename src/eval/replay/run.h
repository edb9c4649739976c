/* A run replays one trace under one policy. There are two kinds of run. In simulated time, jobs
 * arrive, wait and end as the trace says. In a fill, jobs arrive in a random order and never leave,
 * which measures packing.
 *
 *   trace.h          the trace, and the files that read it
 *   policy.c         the policies; fgd.c and best_fit.c are their extra score plugins
 *   run.c            what both kinds of run share
 *   timeline.c       a run in simulated time
 *   active_job.c     the pods of a job that has arrived, in simulated time
 *   run_stats.c      waits and utilization, in simulated time
 *   fill.c           a fill
 *   fill_order.c     the order of nodes and jobs in a fill
 *   fragmentation.c  the measure of GPU fragmentation
 *   report.h         the output, by tables.c, json.c and page.c */
#ifndef EVAL_REPLAY_RUN_H
#define EVAL_REPLAY_RUN_H

#include "eval/replay/fragmentation.h"
#include "eval/replay/policy.h"

enum {
    PERCENTILES = 100,
};

struct number_list {
    double *at;
    size_t count, capacity;
};

struct queue_result {
    const char *name;
    size_t jobs, started, evictions;
    double wait_sum, max_wait;
    double share; /* the percentage of the cluster used over the run, in the dominant resource */
};

/* When a pod that is pending in a dump first starts. */
struct start_result {
    const char *name;
    int64_t time;
};

/* The results of one policy. Percentages are of the cluster's capacity, and times are in
 * seconds. */
struct replay_result {
    struct policy policy;
    double seconds; /* the real time that the replay took */

    /* The results of a fill. Each list is indexed by the percentage of the GPUs that jobs have
     * asked for, and holds sums over the seeds. */
    size_t seeds;
    struct number_list allocated, fragmented, multi_gpu_placed;
    /* Each seed's allocation at 100%, or at the end of a shorter fill. */
    struct number_list at_full;

    /* The results in simulated time. */
    size_t started, finished, too_large, evictions;
    double mean_wait, mean_slowdown, span;
    double waits[PERCENTILES + 1];
    double mean_cpu, mean_gpu, mean_fragmented;
    double arrival_span, mean_gpu_during_arrivals; /* from the first arrival to the last */
    size_t gangs, gangs_in_one_rack;               /* of the jobs of several tasks that started */
    /* The use of the GPUs, or of the CPU if there are none, in each step. */
    struct number_list busy;
    /* The length of one step of `busy`. */
    double step;
    VEC(struct queue_result) queues; /* sorted by name */
    VEC(struct start_result) starts; /* only in a replay from the present */
};

void replay_result_free(struct replay_result *result);

struct replay_run {
    struct trace *trace;
    struct replay_result *result;
    void (*progress)(const struct replay_run *run, double part); /* may be NULL */
    stow_error *err;

    /* replay_run_begin() sets the remaining members. */
    struct task_def *defs; /* a task for each job, with no place in the queue tree */
    struct devices devices;
    struct typical_workload typical;
    double *fragmentation, total_fragmentation; /* for each node, and in total */
    uint64_t forecast_due_at;
    struct arena arena;
};

/* Where the order of a fill comes from: the file at `path`, or the seed if that is NULL. */
struct fill_source {
    uint64_t seed;
    const char *path;
};

/* These two replay the trace, add to `run->result`, and leave the cluster empty. Call
 * policy_install() first. */
stow_status replay_fill(struct replay_run *run, long percent, struct fill_source source);
stow_status replay_timeline(struct replay_run *run);

/* The remaining functions are internal to this folder. */

/* Translates the jobs and sets the forecast. The nodes must already have their final ids. */
stow_status replay_run_begin(struct replay_run *run);
void replay_run_end(struct replay_run *run);
/* Returns the pod for each task of a job, without its queue or gang. */
struct pod trace_job_pod(struct trace *trace, const struct trace_job *job);
/* Updates the forecast, if the policy learns it. Call this after adding tasks and before placing
 * them. */
void replay_update_forecast(struct replay_run *run);
/* Adds a job's tasks as pending, and returns their ids. The caller frees the array. */
task_id *replay_add_tasks(struct replay_run *run, size_t job);
/* Binds all of a job's tasks, or none. Returns whether they were bound. Unless `among` is NULL,
 * only the nodes of that set are used. */
bool replay_place_tasks(struct replay_run *run, size_t job, const task_id *tasks,
                        const uint64_t *among);
/* Returns the total GPU request of a job's tasks, in thousandths of a GPU. */
double replay_job_gpu_milli(const struct replay_run *run, size_t job);
/* Recomputes a node's fragmentation. Call this whenever the node's tasks change. */
void replay_update_fragmentation(struct replay_run *run, node_id node);

#endif
