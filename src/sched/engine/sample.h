/* Choosing as other schedulers do: among the first few nodes that fit, from some starting point. */
#ifndef SCHED_ENGINE_SAMPLE_H
#define SCHED_ENGINE_SAMPLE_H

#include "sched/engine/task_class.h"

/* Under `cluster->chance`, which has a sample. NO_NODE only if the shape fits nowhere. `asker`
 * tells one task's draw from another's. */
node_id sample_best(struct cluster *cluster, const struct task_class *class, uint64_t asker);

#endif
