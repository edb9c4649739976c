/* Counts how many copies of a task fit, by arithmetic and without placing them. */
#ifndef WHATIF_QUESTIONS_COPIES_H
#define WHATIF_QUESTIONS_COPIES_H

#include "sched/engine/cluster.h"

enum {
    COUNT_UNKNOWN = -1
};

/* Returns how many tasks like `task` would be placed one after another, up to `most`, whichever
 * feasible node each one gets. The count includes `task`, which must be bound.
 * Its claims and volumes must be its own, and each copy is taken to have as many
 * new ones. Returns COUNT_UNKNOWN if the count may depend on the nodes that are chosen. */
int64_t copies_count(struct cluster *cluster, task_id task, int64_t most);

#endif
