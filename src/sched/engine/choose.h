/* The engine's one question: which node is best for this task? */
#ifndef SCHED_ENGINE_CHOOSE_H
#define SCHED_ENGINE_CHOOSE_H

#include "sched/engine/task_class.h"

/* Of all the nodes where the pending task fits, the one with the highest total score, and of
 * those the lowest id; NO_NODE if it fits nowhere. A node that it holds wins unscored if it fits
 * there. Changes nothing but the cache. The cluster's `chance` can make it a lesser node that fits.
 */
stow_status choose_node(struct cluster *cluster, task_id task, node_id *out);

/* Says that many tasks like this one are about to be asked about, which spares the first a pass. */
stow_status choose_expect_many(struct cluster *cluster, task_id task);

/* Binds a task to a node where it fits, with the grants that it needs, and drops its hold. */
stow_status task_assign(struct cluster *cluster, task_id task, node_id node);

#endif
