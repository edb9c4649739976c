/* An evaluation, which tries to place the waiting allocations of one job. */
#ifndef NOMAD_SCHEDULER_EVALUATE_H
#define NOMAD_SCHEDULER_EVALUATE_H

#include "nomad/scheduler/plan_state.h"

/* Tries each allocation in `record->to_place`, and removes those that it places. The replacements
 * of any victims join their own jobs' lists. An allocation that fails stays in the list with a
 * `metric`, and one that waits for a canary stays without one. */
void nomad_evaluate(struct nomad_plan *plan, struct job_record *record);

#endif
