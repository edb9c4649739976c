/* Runs a task's filters over the nodes, without scoring them. */
#ifndef WHATIF_QUESTIONS_FEASIBILITY_H
#define WHATIF_QUESTIONS_FEASIBILITY_H

#include "sched/engine/task_class.h"
#include "whatif/questions/simulation.h"

/* Returns a task's class. The pointer is valid for as long as that of task_class_of(). */
const struct task_class *simulation_task_class(struct simulation *sim, task_id task);
/* Returns whether a pending task fits on a node, with holds counted. */
bool task_fits_node(struct simulation *sim, task_id task, node_id node);
/* Returns the same, and binds the task to the node if it fits. */
bool assign_if_fits(struct simulation *sim, task_id task, node_id node);
/* Counts the nodes that a task class fits. It stops at the end of the node block in which the count
 * reaches `enough`. */
size_t count_fitting_nodes(struct cluster *cluster, const struct task_class *class, size_t enough);
/* Returns the bit set of the nodes in one node block that pass the class's static filters, which
 * are those that do not depend on other tasks. */
uint64_t statically_allowed_nodes(struct cluster *cluster, const struct task_class *class,
                                  node_id block);

#endif
