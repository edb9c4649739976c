/* One evaluation: a job's agenda is tried in order. */
#ifndef NOMAD_SCHEDULER_EVALUATE_H
#define NOMAD_SCHEDULER_EVALUATE_H

#include "nomad/scheduler/plan_state.h"

/* What is placed leaves the agenda, and its victims' replacements join their own jobs'. What fails
 * is left there with a shortfall, and what waits for a canary without one. */
void nomad_evaluate(struct nomad_plan *plan, struct job_record *record);

#endif
