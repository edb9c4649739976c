/* Carries out the steps of a plan in the simulation, with the scheduler choosing every node. */
#ifndef WHATIF_FLEET_PLAY_H
#define WHATIF_FLEET_PLAY_H

#include "whatif/fleet/fleet.h"

/* Makes the run and the steps in the default order, and leaves them in effect. Returns the result
 * of each step, and notes their doubts. */
struct removal_result_list play_and_describe(struct simulation *sim,
                                             const struct fleet_steps *steps);

/* These change nothing. Call them before the run. */

/* Returns whether there is a proof that the first step works in any order. */
bool play_proves_first_step(struct simulation *sim, const struct fleet_steps *steps);
/* Returns whether the steps work in the default order and in the reruns. If not, it adds the nodes
 * whose tasks were stranded or blocked to the bit set `blamed`. */
bool play_holds(struct simulation *sim, const struct fleet_steps *steps, uint64_t *blamed);
/* Returns whether the fleet survives the losses after the steps, which must hold. */
bool play_survives(struct simulation *sim, const struct fleet_steps *steps,
                   struct survival *survival);

#endif
