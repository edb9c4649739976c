/* Proves a latest start that holds however early the other jobs end, and whichever nodes they get.
 *
 * Playing the queue forward proves nothing of the kind. If a job ends early, a small job may take
 * its room, and so delay a large one beyond the time that the deadlines gave it. */
#ifndef WHATIF_QUESTIONS_START_BOUND_H
#define WHATIF_QUESTIONS_START_BOUND_H

#include "whatif/questions/start.h"
#include "whatif/questions/timed_jobs.h"

/* Sets `latest` and `proviso`, or else `reason`. */
void start_bound(struct timed_jobs *jobs, struct start_answer *out);

#endif
