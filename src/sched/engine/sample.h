/* Chooses a node as real schedulers do: among the first few feasible nodes after a random starting
 * point, like kube-scheduler's percentageOfNodesToScore. */
#ifndef SCHED_ENGINE_SAMPLE_H
#define SCHED_ENGINE_SAMPLE_H

#include "sched/engine/task_class.h"

/* Returns the best node of a sample whose size is set by the cluster's perturbation. Returns
 * NO_NODE only if the class fits nowhere. `task_key` gives each task a different sample. */
node_id sample_best(struct cluster *cluster, const struct task_class *class, uint64_t task_key);

#endif
