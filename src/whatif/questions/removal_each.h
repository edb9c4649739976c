/* Simulates the removal of many groups of nodes, each on its own. The cases run on every core
 * unless they are large, and none depends on those before it. Call these functions after a run, and
 * after the frontend's prepare(). */
#ifndef WHATIF_QUESTIONS_REMOVAL_EACH_H
#define WHATIF_QUESTIONS_REMOVAL_EACH_H

#include "whatif/questions/removal.h"

/* Returns the result of removal_simulate_and_undo() for each group. */
struct removal_result_list removal_simulate_each(struct simulation *sim,
                                                 const struct node_group_list *groups,
                                                 enum removal_mode how);
/* Returns whether the verdict of every group is yes. It stops at the first that is not. */
bool removal_each_passes(struct simulation *sim, const struct node_group_list *groups,
                         enum removal_mode how);

struct group_sizes {
    size_t tasks;   /* on the nodes of all the groups */
    bool has_large; /* some group has so many tasks that a worker for it would double the memory */
};

struct group_sizes removal_group_sizes(const struct cluster *cluster,
                                       const struct node_group_list *groups);

#endif
