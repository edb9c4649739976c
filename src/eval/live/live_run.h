/* One scheduler on one case: create the pods, watch them, and remove them. */
#ifndef EVAL_LIVE_LIVE_RUN_H
#define EVAL_LIVE_LIVE_RUN_H

#include "eval/live/test_cluster.h"

/* With preloading, a pod counts as created when its gate opens. */
enum stage {
    STAGE_CREATED,
    STAGE_SCHEDULED,
    STAGE_STARTED,
    STAGE_INITIALIZED,
    STAGE_READY,
    STAGE_CONTAINERS_READY,
    STAGE_COUNT
};

extern const char *const stage_names[STAGE_COUNT];

struct runner {
    const char *name, *node;
    double at[STAGE_COUNT]; /* when the watch told of it, on the loop's clock; 0 if it has not */
    bool is_gone;
};

/* All zeros is empty. */
struct heat {
    VEC(struct runner) pods; /* once it is over, only those that are not gone */
    size_t wanted, present, reached[STAGE_COUNT];
    double began; /* the first creation */
    bool has_kubelets;

    struct venue *venue;
    struct atoms atoms;
    struct map by_name;
    struct text version;
    const char *refusal; /* a scheduler's last */
    double watch_at;
};

/* It leaves the pods there. */
bool heat_run(struct heat *heat, struct venue *venue, const struct entrant *entrant);
void heat_free(struct heat *heat);

/* The second in which it reached the stage, from 1. */
static inline size_t heat_slot(const struct heat *heat, const struct runner *pod, enum stage stage)
{
    return (size_t)(pod->at[stage] - heat->began) + 1;
}

/* How many reached the stage in each second, up to the last that has any. The caller frees it. */
double *heat_distribution(const struct heat *heat, enum stage stage, size_t *slots);

struct pace {
    double seconds;                /* from the first creation to the last bind */
    double p50, p90, p99, longest; /* from a pod's creation to its bind */
};
struct pace heat_pace(const struct heat *heat);

#endif
