/* Finds the node where evictions cost least, for any victim strategy. */
#ifndef SCHED_PREEMPT_CHEAPEST_NODE_H
#define SCHED_PREEMPT_CHEAPEST_NODE_H

#include "sched/preempt/victims.h"

/* Writes the node, or NO_NODE, and leaves its victims in the search. `class` is the search's class,
 * which caches the costs. */
stow_status cheapest_node_find(struct victim_search *search, struct task_class *class,
                               node_id *node, enum victim_outcome *outcome);

#endif
