/* Finds the best node for a task class by searching the node index, which skips most nodes of a
 * large cluster. */
#ifndef SCHED_ENGINE_SEARCH_H
#define SCHED_ENGINE_SEARCH_H

#include "sched/engine/task_class.h"

/* Writes the node that a full scan would choose, which may be NO_NODE. Returns false if the caller
 * must use a scan or a ranking instead: if some local score has no bound, if the cluster is small,
 * if the index is not built yet or has no cells for a relative score, or if the search costs too
 * much. Adds the cost to the class's `search_debt`. */
bool search_best(struct cluster *cluster, struct task_class *class, node_id *out);
/* Drops all pointers to task classes and node sets, before the cache frees them. This function and
 * search_free() accept NULL. */
void search_forget_classes(struct search *search);
void search_free(struct search *search);

#endif
