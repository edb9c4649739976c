/* The slow twin of the queue tree's sums and order. It reads the tasks and the definitions, and of
 * what the tree derives only which jobs are parked and what queues deserve. */
#ifndef EVAL_REFERENCE_TREE_H
#define EVAL_REFERENCE_TREE_H

#include "sched/queue/tree.h"

/* What the bound tasks at or under the account request; with `staying`, less those that leave. */
wide reference_usage(const struct queue_tree *tree, const struct sched_entity *entity,
                     int64_t resource, bool staying);
/* Whether there is a job with something to try at or under it. */
bool reference_has_work(const struct queue_tree *tree, const struct sched_entity *entity);
/* For every measure but SHARE_OF_GUARANTEE. */
double reference_share(const struct queue_tree *tree, const struct sched_entity *entity);

#endif
