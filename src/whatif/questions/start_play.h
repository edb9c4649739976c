/* Plays the queue forward from the present placement. Every job runs to its deadline, and after
 * each end the admission step and the scheduler run until they can start nothing more. */
#ifndef WHATIF_QUESTIONS_START_PLAY_H
#define WHATIF_QUESTIONS_START_PLAY_H

#include "whatif/questions/start.h"
#include "whatif/questions/timed_jobs.h"

/* Stops when the target starts, or when no deadline is left, and leaves the cluster in that state.
 * Sets `at_deadlines`, `is_approximate`, `starting_first` and `awaited`. */
void start_play(struct timed_jobs *jobs, struct start_answer *out);

#endif
