/* Prints and writes a plan of `optimize`. */
#ifndef CLI_OFFLINE_FLEET_OUTPUT_H
#define CLI_OFFLINE_FLEET_OUTPUT_H

#include "cli/offline/offline.h"
#include "whatif/fleet/fleet.h"

/* Call these while the plan is in effect. `results` has the result of each step. */
void fleet_write(const struct offline *offline, json_writer *json, const struct fleet_plan *plan,
                 const struct removal_result_list *results);
/* Prints the cost by pool, the new nodes, the steps, and why the other nodes stay. */
void fleet_print(const struct offline *offline, const struct fleet_plan *plan);

#endif
