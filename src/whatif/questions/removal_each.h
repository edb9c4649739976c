/* Simulates the removal of many groups of nodes, each on its own. The cases run on every core
 * unless they move very many tasks, and none depends on those before it. Call these functions after
 * a run, and after the frontend's prepare(). */
#ifndef WHATIF_QUESTIONS_REMOVAL_EACH_H
#define WHATIF_QUESTIONS_REMOVAL_EACH_H

#include "whatif/questions/removal.h"

/* Returns the result of removal_simulate_and_undo() for each group. */
struct removal_result_list removal_simulate_each(struct simulation *sim,
                                                 const struct node_group_list *groups,
                                                 enum removal_mode how);
/* Does the same in the cluster as it would be without the proposal, or returns no results if
 * there is none. Unlike the others, call this
 * before the run. It changes nothing, and leaves no notes. */
struct removal_result_list removal_simulate_without_proposal(struct simulation *sim,
                                                             const struct node_group_list *groups,
                                                             enum removal_mode how);
/* Returns whether the verdict of every group is yes. It stops at the first that is not. */
bool removal_each_passes(struct simulation *sim, const struct node_group_list *groups,
                         enum removal_mode how);

/* Returns how many tasks are on the nodes of all the groups. */
size_t removal_count_group_tasks(const struct cluster *cluster,
                                 const struct node_group_list *groups);
/* Returns the `memory_share` (parallel.h) of cases that move this many tasks in all. Many moves
 * make each worker copy most of a large process. */
double removal_memory_share(const struct cluster *cluster, size_t moves);

#endif
