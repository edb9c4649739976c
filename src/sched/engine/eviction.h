/* The records of preemption: a victim, the cost of evicting, and a profile's policy on which tasks
 * may be evicted. The algorithms are in sched/preempt. */
#ifndef SCHED_ENGINE_EVICTION_H
#define SCHED_ENGINE_EVICTION_H

#include "sched/engine/model.h"

/* A bound task that preemption might evict. */
struct victim {
    task_id task;
    bool breaks_budget;
    int64_t priority, started;
    uint64_t arrival;
    LIST(struct grant) grants;
    /* The caller's victim strategy (see sched/preempt) may set the remaining members. */
    int64_t protection;        /* a victim with more is reprieved first, whatever the priorities */
    bool breaks_gang;          /* the rest of the victim's gang must be evicted with it */
    const void *strategy_data; /* for the strategy's own use in ordering victims */
    /* This is added to the distance between the victim's size and what is needed. */
    double distance_penalty;
};

/* The cost of evicting a node's victims. Costs are compared entry by entry. The node with the
 * lowest cost wins, and ties go to the lowest id. */
struct eviction_cost {
    int64_t entries[6];
};

struct eviction_policy {
    /* A victim's priority must be at least this far below the preemptor's. The gap is positive. */
    int64_t priority_gap;
};

#endif
