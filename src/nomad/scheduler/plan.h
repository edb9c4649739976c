/* A plan predicts what Nomad's evaluations would do, if each ended before the next began and every
 * deployment succeeded. It changes the cluster, and each allocation's `plan_status` shows the
 * outcome.
 *
 *   build.c         adds the nodes and allocations to the engine
 *   check_job.c     validates proposals against the cluster
 *   translate.c     turns a group into a spec, and an allocation into a task
 *   feasibility.c   turns a group's constraints into matchers
 *   profile.c       lists the plugins that filter and rank nodes
 *   ports.c, devices.c, cores.c   the plugins that only Nomad has
 *   plan.c          decides which job to evaluate next
 *   plan_state.c    adds allocations to a plan, and stops them
 *   reconcile.c     finds what a job must stop, update and place
 *   obstacles.c     finds what Nomad would not place even if it fit
 *   evaluate.c      places one job's allocations
 *   sample.c        chooses among a few random nodes, for reruns
 *   preemption.c    decides which allocations may be preempted
 *   eviction.c      predicts which of them Nomad would evict
 *   alloc_metric.c  explains a failure in Nomad's words
 *   doubts.c        records why an answer is uncertain */
#ifndef NOMAD_SCHEDULER_PLAN_H
#define NOMAD_SCHEDULER_PLAN_H

#include "nomad/scheduler/plan_state.h"

/* Plans everything: first the allocations that existing jobs lack, by priority, and then each
 * proposal in order. Victims are placed again, and failed allocations are retried whenever capacity
 * is freed. Call it after nomad_build(), and again only after the plan is undone. */
void nomad_plan_all(struct nomad_plan *plan);
/* Finds the allocations that existing jobs lack, without placing them. */
void nomad_plan_reconcile_existing(struct nomad_plan *plan);
/* Evaluates the jobs that have allocations to place, until nothing changes. */
void nomad_plan_evaluate_waiting(struct nomad_plan *plan);
/* Returns how many allocations still need a node. */
size_t nomad_plan_unplaced_count(const struct nomad_plan *plan);
/* Plans one more proposed job, on top of the plan so far. */
void nomad_plan_job(struct nomad_plan *plan, const struct nomad_job *job);
void nomad_plan_free(struct nomad_plan *plan);

#endif
