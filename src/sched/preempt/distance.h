/* Choosing victims by how near their sizes are to what is needed.
 *
 * Those that hold something the task needs, such as a port, go first, and as few as will do. The
 * node is scored at that point. Then the lowest priority goes, nearest first, until the requests
 * fit; and of those, taken farthest first from the whole request, only as many as it takes. */
#ifndef SCHED_PREEMPT_DISTANCE_H
#define SCHED_PREEMPT_DISTANCE_H

#include "sched/preempt/victims.h"

/* Narrows the search's candidates to the victims, and sets its price. Call it inside a transaction
 * that is then rolled back. */
stow_status distance_choose(struct victim_search *search, node_id node, enum victim_outcome *out);

#endif
