/* A plan: what Nomad's evaluations would do, were each to end before the next began and every
 * deployment to succeed. It changes the cluster, and each allocation's `fate` tells the outcome. */
#ifndef NOMAD_SCHEDULER_PLAN_H
#define NOMAD_SCHEDULER_PLAN_H

#include "nomad/scheduler/plan_state.h"
#include "whatif/answer/view.h"

/* Call after nomad_build(), and again only once it is undone. First come the allocations that the
 * cluster's own jobs lack, by priority, then each proposal in turn. Victims are placed again, and
 * so is what failed before whenever room is freed. */
void nomad_plan_all(struct nomad_plan *plan);
/* In its place: only finds what the cluster's own jobs lack. */
void nomad_plan_reconcile_existing(struct nomad_plan *plan);
/* Evaluates the jobs that have an agenda, until nothing changes. */
void nomad_plan_evaluate_waiting(struct nomad_plan *plan);
/* How many allocations still need a node. */
size_t nomad_plan_unplaced_count(const struct nomad_plan *plan);
/* One more job, on top of the plan so far. */
void nomad_plan_job(struct nomad_plan *plan, const struct nomad_job *job);
void nomad_plan_free(struct nomad_plan *plan);

/* Also records the doubts. A task's source is its allocation, and a failure is a shortfall. */
void nomad_plan_view(struct nomad_plan *plan, struct plan_view *out);

#endif
