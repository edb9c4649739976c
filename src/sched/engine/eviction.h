/* A profile's part in preemption: who may be evicted, in what order, and from which node. */
#ifndef SCHED_ENGINE_EVICTION_H
#define SCHED_ENGINE_EVICTION_H

#include "sched/engine/model.h"

struct victim {
    task_id task;
    bool breaks_budget;
    int64_t priority, started;
    uint64_t arrival;
    LIST(struct grant) grants;
    /* Set by a judge (sched/preempt/victims.h): */
    int64_t protection;        /* a higher one is spared first, whatever the priorities */
    bool breaks_gang;          /* others must go with it */
    const void *strategy_data; /* for its own order */
    double distance_penalty;   /* added to its distance from what is needed */
};

/* Compared entry by entry; the node with the lowest wins, and of those the lowest id. */
struct eviction_cost {
    int64_t entries[6];
};

struct eviction_policy {
    /* A victim's priority is at least this far below the preemptor's. Positive. */
    int64_t priority_gap;
    /* Whether `a` should be spared before `b`. A total order. */
    bool (*is_more_important)(const struct victim *a, const struct victim *b);
    /* `victims` is not empty and comes in that order. */
    struct eviction_cost (*cost)(const struct victim *victims, size_t count);
};

#endif
