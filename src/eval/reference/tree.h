/* The reference implementation of the queue tree's usage and shares, for tests to compare with. It
 * recomputes them from the tasks and the definitions. Of the tree's own results, it reads only
 * which jobs and tasks have failed in this round (are parked), and each queue's deserved share. */
#ifndef EVAL_REFERENCE_TREE_H
#define EVAL_REFERENCE_TREE_H

#include "sched/queue/tree.h"

/* Returns the requests of the bound tasks in or below the entity. With `staying`, it leaves out the
 * tasks that are terminating. */
wide reference_usage(const struct queue_tree *tree, const struct sched_entity *entity,
                     int64_t resource, bool staying);
/* Returns whether the entity is, or has below it, a job with something to try. */
bool reference_has_work(const struct queue_tree *tree, const struct sched_entity *entity);
/* Returns the entity's share. It does not implement SHARE_OF_GUARANTEE. */
double reference_share(const struct queue_tree *tree, const struct sched_entity *entity);

#endif
