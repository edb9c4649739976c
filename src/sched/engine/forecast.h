/* The forecast is the mix of tasks that a cluster expects. Scores that look ahead read it, such as
 * the score of the `pack` profile.
 *
 * The forecast changes only through these calls, so that a score depends on nothing but the
 * cluster's state. No transaction undoes a change. */
#ifndef SCHED_ENGINE_FORECAST_H
#define SCHED_ENGINE_FORECAST_H

#include "sched/engine/cluster.h"

/* Sets the forecast. Entries with the same spec are added up, and specs keep the order in which
 * they first appear. */
stow_status forecast_set(struct cluster *cluster, const struct forecast_entry *entries,
                         size_t count);
/* Sets the forecast to the tasks that exist now, bound or pending, except pinned tasks. */
stow_status forecast_from_tasks(struct cluster *cluster);

#endif
