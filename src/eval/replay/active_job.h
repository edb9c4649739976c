/* A job's stay in the cluster, from its arrival to its end: its pods, and its place among queues
 * and gangs. The scheduler sees nothing of it but those pods. */
#ifndef EVAL_REPLAY_ACTIVE_JOB_H
#define EVAL_REPLAY_ACTIVE_JOB_H

#include "eval/replay/run.h"

struct visitor {
    struct pod pod;
    struct visit *visit;
    node_id node; /* as of the last moment that was settled */
};

struct visit {
    const struct trace_job *job;
    struct queue_result *queue;
    struct heap_entry ending; /* in a heap while all its pods run */
    int64_t waiting_since, waited;
    uint32_t bound;
    bool has_started;
    struct visitor members[];
};

/* Its pods wait in line. After an error too, it must leave. */
stow_status visit_begin(struct trace *trace, const struct trace_job *job, struct visit **out,
                        stow_error *err);
/* Removes its pods, and frees it. */
void visit_leave(struct trace *trace, struct visit *visit, bool has_finished);
/* Drops all that the visits have left of queues and gangs. */
void visits_forget(struct trace *trace);

/* NULL for a stand-in. */
struct visitor *visitor_of(const struct trace *trace, task_id task);

#endif
