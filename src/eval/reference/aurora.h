/* The Aurora profile's twin. It reads the hosts, their offers and where each task is, and counts
 * a job's tasks again for every question. */
#ifndef EVAL_REFERENCE_AURORA_H
#define EVAL_REFERENCE_AURORA_H

#include "lib/aurora/state.h"

/* The host of the first offer that a pending task fits, or NO_NODE. */
node_id reference_first_fit(const stow_aurora *aurora, task_id task);

/* The first host not in the set `taken`, where the task could preempt; or
 * NO_NODE. `taken` may be NULL. Writes how many victims it needs there. */
node_id reference_first_slot(const stow_aurora *aurora, task_id task, const uint64_t *taken,
                             size_t *victims);

#endif
