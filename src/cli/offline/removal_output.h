/* Prints and writes the result of removing nodes, by a drain or by their loss. */
#ifndef CLI_OFFLINE_REMOVAL_OUTPUT_H
#define CLI_OFFLINE_REMOVAL_OUTPUT_H

#include "cli/offline/offline.h"
#include "whatif/questions/removal.h"

#define YES_IF_DELETED                                                                             \
    "If the lost nodes are deleted, as a cloud provider does, the answer is yes: add --deleted"

/* Writes the keys of one result into an open map. */
void removal_write(const struct offline *offline, json_writer *json,
                   const struct removal_result *removal);
/* Writes a list of results. Each has its own verdict, and its name under `name_key` unless that is
 * NULL. */
void removals_write(const struct offline *offline, json_writer *json, const char *key,
                    const char *name_key, const struct removal_result_list *removals);
/* Writes the warnings of all the results as one list, into an open map. */
void removals_write_warnings(const struct offline *offline, json_writer *json,
                             const struct removal_result_list *removals);

/* Prints the workloads that the removal harms, what blocks it, its warnings, and the tasks that
 * move. */
void removal_print(const struct offline *offline, const struct removal_result *removal);
/* Prints what blocks each removal that fails, under a heading of `before`, its name and `after`. */
void removals_print_failures(const struct offline *offline,
                             const struct removal_result_list *removals, const char *before,
                             const char *after);
void removals_print_warnings(const struct offline *offline,
                             const struct removal_result_list *removals);
/* Prints how the nodes that a plan leaves fare in the losses of --survive. */
void removals_print_survival(const struct offline *offline,
                             const struct removal_result_list *losses, bool removes_nodes);

/* Returns a summary such as "2 pods cannot be placed, 1 cannot be evicted" or "5 pods would move",
 * as an atom. If workloads decide the verdict, it counts those. */
const char *removal_summary(const struct offline *offline, const struct removal_result *removal);
/* Names a few nodes, and counts more by pool. With -o wide, it names them all. */
const char *removal_node_names(const struct offline *offline, const struct removal_result *removal);
/* Returns what a yes needs, such as "everything comes back", or its negation, as an atom. */
const char *removal_requirement(const struct offline *offline, bool is_met);
/* Marks the removed nodes, and those that get their tasks, for the HTML page. */
void removal_mark_nodes(struct offline *offline, const struct removal_result *removal,
                        enum node_mark mark);

struct removal_tally {
    size_t failed, order_dependent, displaced;
};

struct removal_tally removals_tally(const struct removal_result_list *removals);

#endif
