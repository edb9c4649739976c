/* Moves tasks that have only just been placed, and have not started, so that waiting tasks fit too.
 * No task loses its place, and the engine checks every move. */
#ifndef SCHED_BACKLOG_REPACK_H
#define SCHED_BACKLOG_REPACK_H

#include "sched/backlog/backlog.h"

/* `tasks` has the waiting tasks, the most important first, and then the placed ones. Nodes that
 * have a hold are left alone. If this makes room for any waiting task, it adds the nodes of those
 * tasks to `planned` (see struct attempt) and returns true. Otherwise it changes nothing. */
bool repack_for_waiting(struct cluster *cluster, const struct backlog_tasks *tasks,
                        int64_t most_work, struct map *planned);

#endif
