/* Obstacles: the reasons why Nomad would not place a missing allocation, however much capacity is
 * free. They come from the job's deployment, or from its reschedule or disconnect block. Each
 * obstacle_*() function returns NULL if there is none. */
#ifndef NOMAD_SCHEDULER_OBSTACLES_H
#define NOMAD_SCHEDULER_OBSTACLES_H

#include "nomad/objects/nomad.h"

struct obstacle {
    const char *reason;
    bool is_final;              /* if false, the allocation is placed, but with a doubt */
    enum assumption assumption; /* the --assume value that accepts the doubt */
};

/* A placeholder for a deployment that the input lacks, and that may have failed. */
extern const struct deployment unknown_deployment;

/* Returns the obstacle to a new version of an allocation. */
const struct obstacle *obstacle_to_updating(const struct job_record *record,
                                            const struct nomad_group *group);
/* Returns the obstacle to an allocation that replaces no other. */
const struct obstacle *obstacle_to_adding(const struct job_record *record,
                                          const struct nomad_group *group);
/* Returns the obstacle to replacing a victim of preemption. */
const struct obstacle *obstacle_after_eviction(const struct nomad_alloc *victim,
                                               const struct nomad_group *group);
/* Returns the obstacle to rescheduling a failed allocation. */
const struct obstacle *obstacle_after_failure(const struct nomad_alloc *alloc);
/* Returns the obstacle to replacing an allocation on a disconnected node before lost_after has
 * passed. */
const struct obstacle *obstacle_while_disconnected(const struct nomad *nomad,
                                                   const struct nomad_alloc *alloc);
/* Returns the obstacle to replacing an allocation whose node is lost, or has been purged. */
const struct obstacle *obstacle_after_loss(const struct nomad *nomad,
                                           const struct nomad_alloc *alloc,
                                           const struct nomad_group *group, bool is_purged);

/* Returns whether the group has canaries that the plan will not promote. */
bool job_awaits_promotion(const struct job_record *record, const char *group_name);

/* Returns whether an obstacle keeps the allocation from being tried at all. A doubt is enough for
 * that if the question is not about this allocation, so that it takes no capacity that it may never
 * get. */
static inline bool alloc_is_skipped(const struct nomad_alloc *alloc)
{
    return alloc->obstacle && (alloc->obstacle->is_final || !alloc->affects_verdict);
}

#endif
