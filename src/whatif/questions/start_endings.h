/* Finds a small set of jobs whose end would let a waiting job start. */
#ifndef WHATIF_QUESTIONS_START_ENDINGS_H
#define WHATIF_QUESTIONS_START_ENDINGS_H

#include "whatif/questions/start.h"
#include "whatif/questions/timed_jobs.h"

/* Call it once every deadline has passed. Sets `kind`, `awaited` and `behind`. No job of the set
 * can be spared, unless the waiting job is too large to be tried that often. */
void start_find_endings(struct timed_jobs *jobs, struct start_answer *out);

#endif
