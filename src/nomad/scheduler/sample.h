/* A choice of node as Nomad makes it, for the reruns of a plan: the best of a few that are drawn
 * at random. */
#ifndef NOMAD_SCHEDULER_SAMPLE_H
#define NOMAD_SCHEDULER_SAMPLE_H

#include "nomad/scheduler/preemption.h"

/* How many nodes Nomad compares for the allocation, or 0 if that is a hundred or more. */
size_t sample_size(struct nomad *nomad, const struct nomad_alloc *alloc);

/* Among `size` nodes where its pending task fits; or with a judge, where it can preempt. NO_NODE if
 * there is none. */
node_id sample_choose(struct nomad *nomad, const struct nomad_alloc *alloc, size_t size,
                      struct nomad_strategy *strategy);

#endif
