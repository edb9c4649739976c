/* Adds the checks (checks.h) of drains and losses: one for each case, and one for each workload
 * that a case displaces. */
#ifndef CLI_OFFLINE_REMOVAL_CHECKS_H
#define CLI_OFFLINE_REMOVAL_CHECKS_H

#include "cli/offline/checks.h"
#include "whatif/questions/removal.h"

void checks_add_removal(const struct offline *offline, const char *name,
                        const struct removal_result *removal);
/* Adds each removal under its own name. */
void checks_add_removals(const struct offline *offline, const struct removal_result_list *removals);

#endif
