/* What a plan is made of, and the two changes that reconciling and evaluating make to it. */
#ifndef NOMAD_SCHEDULER_PLAN_STATE_H
#define NOMAD_SCHEDULER_PLAN_STATE_H

#include "nomad/objects/nomad.h"
#include "sched/preempt/preempt.h"

struct alloc_list {
    struct nomad_alloc **at;
    size_t count, capacity;
};

/* Set `nomad` and zero the rest. */
struct nomad_plan {
    struct nomad *nomad;
    struct alloc_list added, evicted;
    VEC(struct job_record *) waiting; /* those with an agenda */
    uint64_t departures, evaluations;
    struct decision decision;
    bool is_move; /* it only replaces allocations that have lost their nodes */
};

/* Puts an allocation on the roster's agenda. It takes the place of `predecessor`, if there is one.
 */
struct nomad_alloc *plan_add_alloc(struct nomad_plan *plan, struct job_record *record,
                                   struct nomad_group *group, int64_t index,
                                   struct nomad_alloc *predecessor);
void plan_stop_alloc(struct nomad_plan *plan, struct nomad_alloc *alloc);

/* The group that its replacement would be of, or NULL. Its job must be known. Until canaries are
 * promoted, the others are replaced by their own version. */
struct nomad_group *alloc_current_group(struct nomad *nomad, const struct nomad_alloc *alloc);

/* Whether the plan leaves it on a node, or has put it on one. */
static inline bool alloc_is_kept(const struct nomad_alloc *alloc)
{
    return alloc->plan_status == ALLOC_KEPT || alloc->plan_status == ALLOC_UPDATED;
}

/* Whether it also runs or is about to, and is meant to go on. */
static inline bool alloc_is_live(const struct nomad_alloc *alloc)
{
    return alloc_is_kept(alloc) && alloc->status == CLIENT_ACTIVE && !alloc->is_stopping;
}

#endif
