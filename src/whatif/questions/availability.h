/* Judges a removal by its workloads: which go down, which break a disruption budget, which are
 * degraded, and which only move. docs/what-if.md has the rules. Each function needs the census of
 * the cluster before the removal. */
#ifndef WHATIF_QUESTIONS_AVAILABILITY_H
#define WHATIF_QUESTIONS_AVAILABILITY_H

#include "whatif/answer/workload_view.h"
#include "whatif/questions/simulation.h"

/* Returns whether the verdict of a removal is decided by its workloads. Otherwise it fails as soon
 * as any task does not come back. */
static inline bool availability_decides(const struct simulation *sim)
{
    return sim->requires_availability || sim->selection.is_given;
}

/* Returns how far the workloads that count fall short of what is required, in tasks, or 0 if none
 * does. Blocked evictions are left to the caller. */
size_t availability_count_failures(struct simulation *sim, const struct member_events *events,
                                   enum removal_mode how);
/* Does the same as if every replacement ran, and preempted nothing. It takes just the events of the
 * tasks that leave. A removal that fails then fails in every order. The workload_id of each
 * workload that fails is added to the set `failing`, unless that is NULL. */
size_t availability_count_sure_failures(struct simulation *sim, const struct member_events *leaving,
                                        enum removal_mode how, struct map *failing);
/* Fills the view, and notes a doubt for each workload that passes only if a task that is still
 * starting becomes ready. It adds the names of the tasks whose workloads fail to the set `failed`,
 * unless that is NULL. */
void availability_describe(struct simulation *sim, const struct member_events *events,
                           enum removal_mode how, struct workload_view *out, struct map *failed);

#endif
