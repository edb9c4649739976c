/* Prints and writes what removals do to workloads. */
#ifndef CLI_OFFLINE_WORKLOAD_OUTPUT_H
#define CLI_OFFLINE_WORKLOAD_OUTPUT_H

#include "cli/offline/offline.h"
#include "whatif/questions/removal.h"

/* Writes the keys "workloads" and "moved_workloads" into an open map. */
void workloads_write(const struct offline *offline, json_writer *json,
                     const struct workload_view *view);
/* Prints a table of the workloads of one removal, if any does more than move. */
void workloads_print(const struct offline *offline, const struct workload_view *view);
/* Prints a table of the workloads that some of the removals harm. `heading` is that of the column
 * which names those removals. */
void workloads_print_by_case(const struct offline *offline,
                             const struct removal_result_list *removals, const char *heading);
/* Returns what a headline must add to a yes, such as ", apart from 1 that is down already". It may
 * be empty. */
const char *workloads_caveat(const struct offline *offline,
                             const struct removal_result_list *removals);

#endif
