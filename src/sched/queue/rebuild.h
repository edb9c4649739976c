/* A dump shows no holds. This makes those that a live scheduler would have by now: for the missing
 * members of gangs that have started, and for what has waited long enough to reserve. */
#ifndef SCHED_QUEUE_REBUILD_H
#define SCHED_QUEUE_REBUILD_H

#include "sched/queue/tree.h"

/* For the tasks that are in line, which stay there. Nothing is placed, admitted or evicted. */
stow_status rebuild_reservations(struct queue_tree *tree);

#endif
