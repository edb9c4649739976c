/* One policy on one trace: what the two protocols share, and what they measure.
 *
 *   timeline.c  arrivals and ends in virtual time      fill.c  tasks that come and never leave */
#ifndef EVAL_REPLAY_RUN_H
#define EVAL_REPLAY_RUN_H

#include "eval/replay/fragmentation.h"
#include "eval/replay/policy.h"

enum {
    PERCENTILES = 100,
};

struct figures {
    double *at;
    size_t count, capacity;
};

struct queue_result {
    const char *name;
    size_t jobs, started, evictions;
    double wait_sum, max_wait;
    double share; /* of the cluster over the whole run, in the resource where that is most */
};

/* Percentages are of the cluster's capacity, and times are seconds. */
struct replay_result {
    struct policy policy;
    double seconds; /* that it took to compute */

    /* Of a fill, by the percentage that has arrived. They are sums over the seeds. */
    size_t seeds;
    struct figures allocated, fragmented, large_placed;
    struct figures at_full; /* what each seed has allocated, at 100% or else at the end */

    /* In time: */
    size_t started, finished, too_large, evictions;
    double mean_wait, mean_slowdown, span;
    double waits[PERCENTILES + 1];
    double mean_cpu, mean_gpu, mean_fragmented;
    struct figures busy; /* the GPUs, or without any the CPU, in each step */
    double step;
    VEC(struct queue_result) queues; /* by name */
};

void replay_result_free(struct replay_result *result);

struct run {
    struct trace *trace;
    struct replay_result *result;
    void (*progress)(const struct run *run, double part); /* optional */
    stow_error *err;

    /* From run_begin() on: */
    struct task_def *defs; /* by job; in no job of the queue tree */
    struct devices devices;
    struct typical typical;
    double *fragments, all_fragments; /* the first by node */
    uint64_t survey_due_at;
    struct arena arena;
};

/* The order of one fill: a seed, or else the file at `path` that lists it. */
struct fill_source {
    uint64_t seed;
    const char *path;
};

/* Each adds to the result, whose policy must be installed, and leaves the cluster empty. */
stow_status replay_fill(struct run *run, long percent, struct fill_source source);
stow_status replay_timeline(struct run *run);

/* The rest is between the files above. */

/* The nodes must be in their order. */
stow_status run_begin(struct run *run);
void run_end(struct run *run);
/* What each task of the job is, but for its place among queues and gangs. */
struct pod run_pod(struct trace *trace, const struct trace_job *job);
/* Call after tasks have been added, and before they are placed. */
void run_learn(struct run *run);
/* The caller frees the list. */
task_id *run_add_tasks(struct run *run, size_t job);
/* Binds all of them, or none. */
bool run_place(struct run *run, size_t job, const task_id *tasks);
/* What all its tasks ask for, in thousandths of a GPU. */
double run_milli_of(const struct run *run, size_t job);
/* After a change to what runs there. */
void run_note_node(struct run *run, node_id node);

#endif
