/* Making a shape by running its profile's rules. */
#ifndef SCHED_ENGINE_PREPARE_H
#define SCHED_ENGINE_PREPARE_H

#include "sched/engine/task_class.h"

stow_status prepare_task_class(struct cluster *cluster, const struct replica_group *group,
                               LIST(struct affinity_term) terms, struct task_class **out);

#endif
