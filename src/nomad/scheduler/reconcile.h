/* From a job and its allocations to what must stop, change and be placed. */
#ifndef NOMAD_SCHEDULER_RECONCILE_H
#define NOMAD_SCHEDULER_RECONCILE_H

#include "nomad/scheduler/plan_state.h"

/* Stops and updates at once, and writes the rest on the roster's agenda. A job that is not proposed
 * only gets what it lacks, and the rest of a deployment that is under way. */
void nomad_reconcile(struct nomad_plan *plan, struct job_record *record);

#endif
