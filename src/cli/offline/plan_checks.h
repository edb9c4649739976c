/* The checks of a plan, which has one for each workload. */
#ifndef CLI_OFFLINE_PLAN_CHECKS_H
#define CLI_OFFLINE_PLAN_CHECKS_H

#include "cli/offline/checks.h"
#include "whatif/answer/view.h"

/* Adds a check for each workload that is proposed, or has a task in the plan. */
void checks_add_plan(const struct offline *offline, const char *group,
                     const struct plan_view *view);
/* Prints a table of the workloads of the group "workloads" and of the other objects that have a
 * check, the worst first. It prints nothing if there is no such group. */
void checks_print_workloads(const struct offline *offline);

#endif
