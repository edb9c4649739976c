/* Runs independent cases of a question on every core, such as the reruns of a run, or the workloads
 * of `headroom`. */
#ifndef WHATIF_QUESTIONS_CASES_H
#define WHATIF_QUESTIONS_CASES_H

#include "base/util/parallel.h"
#include "whatif/questions/simulation.h"

/* Calls parallel_run(). Each case must undo its trials. When a result is accepted, the simulation
 * has the notes and the status that it would have if the cases had run in this process. */
void cases_run(struct simulation *sim, const struct parallel_cases *cases);

#endif
