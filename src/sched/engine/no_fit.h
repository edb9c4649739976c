/* Remembers that a task class fits on no node, so that its other tasks are refused without a scan.
 *
 * Only local filters count. Their verdict on a node holds until that node changes, so the class
 * still fits nowhere if they reject every node that the journal has listed since. */
#ifndef SCHED_ENGINE_NO_FIT_H
#define SCHED_ENGINE_NO_FIT_H

#include "sched/engine/task_class.h"

/* Returns true only if the class's local filters reject every node. False proves nothing. */
bool no_fit_is_known(struct cluster *cluster, struct task_class *class);

/* Records that a choice found no node for the class. `has_blocked_nodes` says whether holds kept
 * the choice from some nodes. */
void no_fit_record(struct cluster *cluster, struct task_class *class, bool has_blocked_nodes);

#endif
