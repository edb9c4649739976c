/* Builds a task class by running the plugins of its profile. Only task_class.c uses this. */
#ifndef SCHED_ENGINE_PREPARE_H
#define SCHED_ENGINE_PREPARE_H

#include "sched/engine/task_class.h"

/* Builds the class for the tasks of `group`, in the cache. `terms` are the affinity terms, of any
 * task, that match the group's labels. */
stow_status prepare_task_class(struct cluster *cluster, const struct replica_group *group,
                               LIST(struct affinity_term) terms, struct task_class **out);

#endif
