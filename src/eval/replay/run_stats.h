/* Collects the waits and the utilization of a replay in simulated time, and stores them in the
 * run's result. */
#ifndef EVAL_REPLAY_RUN_STATS_H
#define EVAL_REPLAY_RUN_STATS_H

#include "eval/replay/active_job.h"

enum measured_resource {
    MEASURED_CPU,
    MEASURED_MEMORY,
    MEASURED_GPU,
    MEASURED_COUNT
};

struct run_stats {
    struct replay_run *run;
    int64_t began, now;
    const struct resource *resources[MEASURED_COUNT]; /* NULL for a resource that is absent */
    struct levels {
        double cpu, gpu, fragmented;
    } level, sum;    /* the current percentages, and their integrals over time */
    double slowdown; /* the sum over the finished jobs */
    struct number_list waits;
    struct map queues;                   /* queue name -> its index in the result */
    double (*queue_use)[MEASURED_COUNT]; /* for each queue, in seconds of the whole cluster's use */
};

/* Starts collecting. `first` and `last` are the arrival times of the first and last jobs. */
void run_stats_open(struct run_stats *stats, struct replay_run *run, int64_t first, int64_t last);
/* Advances to `time`, and accounts for the interval at the levels of the last sample. */
void run_stats_advance(struct run_stats *stats, int64_t time);
/* Records the cluster's current levels of use. */
void run_stats_sample(struct run_stats *stats);
struct queue_result *run_stats_queue(const struct run_stats *stats, const struct trace_job *job);
/* Charges a task's running time to its queue. Call it when the task stops, or when the replay
 * ends. */
void run_stats_add_usage(struct run_stats *stats, const struct active_job *active, task_id task);
/* Records the wait and slowdown of a job that leaves. A job that never started is ignored. */
void run_stats_add_job(struct run_stats *stats, const struct active_job *active, bool has_finished);
/* Computes the means and percentiles, and frees the collector. */
void run_stats_close(struct run_stats *stats);

#endif
