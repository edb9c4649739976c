/* One run of a live benchmark: it creates the pods of one case for one scheduler, and watches when
 * each pod reaches each stage of starting. */
#ifndef EVAL_LIVE_LIVE_RUN_H
#define EVAL_LIVE_LIVE_RUN_H

#include "eval/live/objects.h"

/* The stages of a starting pod. With --preload, a pod counts as created when its scheduling gate is
 * removed. */
enum pod_stage {
    STAGE_CREATED,
    STAGE_SCHEDULED,
    STAGE_STARTED,
    STAGE_INITIALIZED,
    STAGE_READY,
    STAGE_CONTAINERS_READY,
    STAGE_COUNT
};

/* The names of the stages in perf-tools' tables. */
extern const char *const stage_names[STAGE_COUNT];

struct watched_pod {
    const char *name, *node;
    /* When the watch reported each stage, by loop_clock(); 0 for a stage not yet reached. */
    double at[STAGE_COUNT];
    bool is_gone;
};

/* Initialize a run with zeros. */
struct live_run {
    VEC(struct watched_pod) pods; /* after the run, only the bound pods that still exist */
    /* The numbers of pods that were requested, that exist, and that have reached each stage. */
    size_t wanted, present, reached[STAGE_COUNT];
    double began; /* when the first pod was created */
    /* Whether a kubelet has started any of the pods. */
    bool has_kubelets;

    struct test_cluster *cluster;
    struct atoms atoms;
    struct map by_name;
    /* The resourceVersion from which the next watch resumes. */
    struct text version;
    const char *refusal; /* the scheduler's latest message about an unschedulable pod */
    /* The earliest time to open the next watch. */
    double watch_at;
};

/* Creates the pods, and waits until all are bound (for e2e_perf, until they are ready). It does not
 * delete them. */
bool live_run_execute(struct live_run *run, struct test_cluster *cluster,
                      const struct bench_candidate *candidate);
void live_run_free(struct live_run *run);

/* Returns the second of the run, counted from 1, in which the pod reached the stage. */
static inline size_t live_run_second(const struct live_run *run, const struct watched_pod *pod,
                                     enum pod_stage stage)
{
    return (size_t)(pod->at[stage] - run->began) + 1;
}

/* Returns how many pods reached the stage in each second, up to the last second in which any did.
 * Sets `*slots` to the length of the array, which the caller frees. */
double *live_run_count_by_second(const struct live_run *run, enum pod_stage stage, size_t *slots);

/* The timings of a finished run, in seconds. */
struct run_timing {
    double seconds;                /* from the first creation to the last bind */
    double p50, p90, p99, longest; /* from a pod's creation to its bind */
};
struct run_timing live_run_timing(const struct live_run *run);

#endif
