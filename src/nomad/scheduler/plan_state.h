/* The state of a plan, and the two changes that the reconciler and evaluations make to it: adding
 * an allocation, and stopping one. */
#ifndef NOMAD_SCHEDULER_PLAN_STATE_H
#define NOMAD_SCHEDULER_PLAN_STATE_H

#include "nomad/objects/nomad.h"
#include "sched/preempt/preempt.h"

struct alloc_list {
    struct nomad_alloc **at;
    size_t count, capacity;
};

/* To start a plan, set `nomad` and zero the rest. */
struct nomad_plan {
    struct nomad *nomad;
    struct alloc_list added, evicted;
    VEC(struct job_record *) waiting; /* the jobs that have allocations to place */
    /* `departures` counts the allocations that have been stopped or evicted. `evaluations` is the
     * last serial number that was given to a preemption strategy. */
    uint64_t departures, evaluations;
    /* The node and victims of the preemption that is being considered. */
    struct decision decision;
    bool only_replaces; /* the plan only replaces allocations that have lost their nodes */
};

/* Adds an allocation to the job's `to_place` list. `predecessor` is the allocation that it
 * replaces, or NULL. */
struct nomad_alloc *plan_add_alloc(struct nomad_plan *plan, struct job_record *record,
                                   struct nomad_group *group, int64_t index,
                                   struct nomad_alloc *predecessor);
/* Stops an allocation, and frees its resources. */
void plan_stop_alloc(struct nomad_plan *plan, struct nomad_alloc *alloc);

/* Returns the group that the allocation's replacement would have, or NULL if the job no longer has
 * it. The job must be known. Until canaries are promoted, other allocations are replaced by their
 * own version. */
struct nomad_group *alloc_current_group(struct nomad *nomad, const struct nomad_alloc *alloc);

/* Returns whether the plan leaves the allocation on a node, or has placed it. */
static inline bool alloc_is_kept(const struct nomad_alloc *alloc)
{
    return alloc->plan_status == ALLOC_KEPT || alloc->plan_status == ALLOC_UPDATED;
}

/* Returns whether the allocation is kept, is pending or running, and is not being stopped. */
static inline bool alloc_is_live(const struct nomad_alloc *alloc)
{
    return alloc_is_kept(alloc) && alloc->status == CLIENT_ACTIVE && !alloc->is_stopping;
}

#endif
