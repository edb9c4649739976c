/* Counts how many copies of a task fit, by arithmetic and without placing them. */
#ifndef WHATIF_QUESTIONS_COPIES_H
#define WHATIF_QUESTIONS_COPIES_H

#include "sched/engine/counter.h"

enum {
    COUNT_UNKNOWN = -1
};

/* Returns how many tasks like `task` would be placed one after another, up to `most`, whichever
 * feasible node each one gets. The count includes `task`, which must be bound. Returns
 * COUNT_UNKNOWN if it may depend on the nodes that are chosen. Set `has_own_volumes` if each copy
 * has new claims and volumes of its own, as `task` has. */
int64_t copies_count(struct cluster *cluster, task_id task, int64_t most, bool has_own_volumes);

/* Returns whether a counter counts the task, once that is bound in its scope. */
bool counter_matches_task(struct cluster *cluster, const struct counter *counter, task_id task);
/* Returns whether a node is in the counter's scope, and has a domain. */
bool counter_covers_node(const struct counter *counter, node_id node);

#endif
