/* The reference implementation of the Aurora scheduler's choices, for tests and benchmarks to
 * compare with. It reads only the hosts, their offers and where each task runs, and counts a job's
 * tasks again for every call. */
#ifndef EVAL_REFERENCE_AURORA_H
#define EVAL_REFERENCE_AURORA_H

#include "lib/aurora/state.h"

/* Returns the host of the first offer that a pending task fits, or NO_NODE. */
node_id reference_first_fit(const stow_aurora *aurora, task_id task);

/* Returns the first host outside the set `taken` where the task could preempt, or NO_NODE. `taken`
 * may be NULL. It writes how many victims the task needs there to `*victims`. */
node_id reference_first_slot(const stow_aurora *aurora, task_id task, const uint64_t *taken,
                             size_t *victims);

#endif
