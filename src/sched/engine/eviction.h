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
    int64_t standing;   /* a higher one is spared first, whatever the priorities */
    bool is_vital;      /* others must go with it */
    const void *detail; /* for its own order */
    double handicap;    /* added to its distance from what is needed */
};

/* Compared entry by entry; the node with the lowest wins, and of those the lowest id. */
struct price {
    int64_t entries[6];
};

struct eviction_policy {
    /* A victim's priority is at least this far below the preemptor's. Positive. */
    int64_t priority_gap;
    /* Whether `a` should be spared before `b`. A total order. */
    bool (*outranks)(const struct victim *a, const struct victim *b);
    /* `victims` is not empty and comes in that order. */
    struct price (*price)(const struct victim *victims, size_t count);
};

#endif
