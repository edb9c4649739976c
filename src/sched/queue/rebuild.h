/* A dump does not show holds. This module makes the holds that a live scheduler would have by now:
 * for the missing members of gangs that have started, and for the tasks that have waited long
 * enough to reserve nodes. */
#ifndef SCHED_QUEUE_REBUILD_H
#define SCHED_QUEUE_REBUILD_H

#include "sched/queue/tree.h"

/* Makes the holds for the tasks in the pending queues, which stay pending. Nothing is placed,
 * admitted or evicted. */
stow_status rebuild_reservations(struct queue_tree *tree);

#endif
