/* Lets the groups whose autoscaler picks node types choose from a list, such as a catalogue. */
#ifndef WHATIF_GROUPS_OFFERED_TYPES_H
#define WHATIF_GROUPS_OFFERED_TYPES_H

#include "whatif/groups/scaling_group.h"
#include "whatif/questions/node_types.h"

/* Gives each such group the types that its requirements allow, which are then all that it has. A
 * type that copies a node or names a pool goes only to that group. Call it before any run. The list
 * need not outlive the call. */
void scaling_groups_offer_types(struct simulation *sim, const struct node_type_list *types);

#endif
