/* Works on lists of steps. */
#ifndef WHATIF_FLEET_STEPS_H
#define WHATIF_FLEET_STEPS_H

#include "whatif/fleet/fleet.h"

/* These return lists that the caller frees. */
struct node_list steps_removed_nodes(const struct fleet_steps *steps);
struct node_list steps_cordoned_nodes(const struct fleet_steps *steps);
/* Returns the nodes that a step evicts tasks from or empties. */
struct node_list step_sources(const struct fleet_step *step);

size_t steps_count_moves(const struct fleet_steps *steps);
double steps_added_price(const struct fleet_steps *steps);
/* Appends a copy of a step, without its `emptied`. */
void steps_append(struct fleet_steps *steps, const struct fleet_step *step);
void steps_free(struct fleet_steps *steps);

#endif
