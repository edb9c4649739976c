/* The reconciler, which compares a job with its allocations to find what must be stopped, updated
 * and placed. */
#ifndef NOMAD_SCHEDULER_RECONCILE_H
#define NOMAD_SCHEDULER_RECONCILE_H

#include "nomad/scheduler/plan_state.h"

/* Stops allocations and updates them in place at once, and lists the rest in `record->to_place`. A
 * job that is not proposed only gets its missing allocations, and the rest of any deployment that
 * is under way. */
void nomad_reconcile(struct nomad_plan *plan, struct job_record *record);

#endif
