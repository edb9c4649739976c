/* The forecast: the mix of tasks that a cluster expects, for scores that look ahead. It changes
 * only here, so a score depends on nothing but the cluster's state. No transaction undoes a change.
 */
#ifndef SCHED_ENGINE_FORECAST_H
#define SCHED_ENGINE_FORECAST_H

#include "sched/engine/cluster.h"

/* A spec may be listed many times. They keep the order in which they first appear. */
stow_status forecast_set(struct cluster *cluster, const struct forecast_entry *demands,
                         size_t count);
/* Expects more of the tasks that are there now, bound or pending. */
stow_status forecast_from_tasks(struct cluster *cluster);

#endif
