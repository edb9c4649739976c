/* Adds up what happens in virtual time, into a run's result. */
#ifndef EVAL_REPLAY_RUN_STATS_H
#define EVAL_REPLAY_RUN_STATS_H

#include "eval/replay/active_job.h"

enum metered {
    METERED_CPU,
    METERED_MEMORY,
    METERED_GPU,
    METERED_COUNT
};

struct meter {
    struct run *run;
    int64_t began, now;
    const struct resource *resources[METERED_COUNT]; /* NULL where the cluster has none */
    struct levels {
        double cpu, gpu, fragmented;
    } level, sum;    /* the second over time */
    double slowdown; /* a sum */
    struct figures waits;
    struct map queues;                  /* name -> its index in the result */
    double (*queue_use)[METERED_COUNT]; /* in seconds of the whole cluster */
};

/* `last` is when the last job arrives. */
void meter_open(struct meter *m, struct run *run, int64_t first, int64_t last);
/* Something happens at this time. Until then, things were as at the last meter_sample(). */
void meter_advance(struct meter *m, int64_t time);
void meter_sample(struct meter *m);
struct queue_result *meter_queue(const struct meter *m, const struct trace_job *job);
/* For a task that stops running now, or is running at the end. */
void meter_use(struct meter *m, const struct visit *visit, task_id task);
void meter_leave(struct meter *m, const struct visit *visit, bool has_finished);
void meter_close(struct meter *m);

#endif
