/* What keeps Nomad from placing an allocation that a job lacks, however much room there is: the
 * job's deployment, its reschedule block or its disconnect block. Each returns NULL for nothing. */
#ifndef NOMAD_SCHEDULER_OBSTACLES_H
#define NOMAD_SCHEDULER_OBSTACLES_H

#include "nomad/objects/nomad.h"

struct obstacle {
    const char *reason;
    bool is_final;              /* otherwise it is a doubt about an allocation that is placed */
    enum assumption assumption; /* that accepts the doubt */
};

/* Stands for a deployment that may have failed. */
extern const struct deployment unknown_deployment;

/* For a new version of an allocation. */
const struct obstacle *obstacle_to_updating(const struct job_record *record,
                                            const struct nomad_group *group);
/* For an allocation that takes no other's place. */
const struct obstacle *obstacle_to_adding(const struct job_record *record,
                                          const struct nomad_group *group);
/* For the replacement of a victim of preemption. */
const struct obstacle *obstacle_after_eviction(const struct nomad_alloc *victim,
                                               const struct nomad_group *group);
/* For the replacement of one that has failed. */
const struct obstacle *obstacle_after_failure(const struct nomad_alloc *alloc);
/* For the replacement of one whose node misses its heartbeats, until lost_after has passed. */
const struct obstacle *obstacle_while_disconnected(const struct nomad *nomad,
                                                   const struct nomad_alloc *alloc);
/* For the replacement of one that is lost with its node, which may have been purged since. */
const struct obstacle *obstacle_after_loss(const struct nomad *nomad,
                                           const struct nomad_alloc *alloc,
                                           const struct nomad_group *group, bool is_purged);

/* Whether the group has canaries that no plan of ours promotes. */
bool job_awaits_promotion(const struct job_record *record, const char *group_name);

/* Whether it is not even tried. A bystander takes no room on the strength of a doubt. */
static inline bool alloc_is_skipped(const struct nomad_alloc *alloc)
{
    return alloc->obstacle && (alloc->obstacle->is_final || !alloc->affects_verdict);
}

#endif
