/* Replaces a task with an identical new one, in its own slot. That takes far less time and memory
 * than task_remove() and task_add(). */
#ifndef SCHED_ENGINE_RENEW_H
#define SCHED_ENGINE_RENEW_H

#include "sched/engine/cluster.h"

/* Unbinds a task, and makes it the newest: it is created now, and has not started. The task must
 * have no owner, and the cluster's perturbation no `order`. */
stow_status task_renew(struct cluster *cluster, task_id id);

#endif
