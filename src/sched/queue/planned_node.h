/* The nodes that a plan for many tasks has chosen for each of them, kept in a struct map. A planned
 * node reserves nothing. A task takes it if it still fits there when its turn comes. */
#ifndef SCHED_QUEUE_PLANNED_NODE_H
#define SCHED_QUEUE_PLANNED_NODE_H

#include "sched/engine/cluster.h"

stow_status planned_node_set(const struct cluster *cluster, struct map *planned, task_id task,
                             node_id node);
/* Writes the task's planned node if it fits there and has no hold, or else NO_NODE. `planned` may
 * be NULL. */
stow_status planned_node_find(struct cluster *cluster, const struct map *planned, task_id task,
                              node_id *out);

#endif
