/* Chooses a node as Nomad's limit iterator does: the best of a few that are drawn at random. Only
 * the reruns of a plan use this. */
#ifndef NOMAD_SCHEDULER_SAMPLE_H
#define NOMAD_SCHEDULER_SAMPLE_H

#include "nomad/scheduler/preemption.h"

/* Returns how many nodes Nomad compares for the allocation, or 0 if it compares a hundred or
 * more. */
size_t sample_size(struct nomad *nomad, const struct nomad_alloc *alloc);

/* Returns the best of `size` random nodes on which the allocation's pending task fits, or NO_NODE
 * if there is none. If `strategy` is not NULL, it draws nodes on which the task can preempt
 * instead. */
node_id sample_choose(struct nomad *nomad, const struct nomad_alloc *alloc, size_t size,
                      struct nomad_strategy *strategy);

#endif
