/* A loss of a zone, or of all nodes with some label, reaches beyond the nodes of the input. It also
 * takes such nodes that an autoscaler has added, and no more of them can be added. */
#ifndef WHATIF_QUESTIONS_OUTAGE_H
#define WHATIF_QUESTIONS_OUTAGE_H

#include "whatif/questions/nodes.h"

/* Returns whether the simulation's outage takes a node with these labels along with `lost`. */
bool outage_covers(struct simulation *sim, const struct node_def *lost, label_list labels);
/* Returns a copy of the groups, with the added nodes that are lost with each. With `lists_all`, it
 * appends groups for the other added nodes, as nodes_group() would. Call it after a run. */
struct node_group_list outage_add_new_nodes(struct simulation *sim,
                                            const struct node_group_list *groups, bool lists_all);

#endif
