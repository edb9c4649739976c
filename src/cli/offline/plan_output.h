/* Prints and writes the parts of a plan: the tasks that are placed, unplaced and evicted. */
#ifndef CLI_OFFLINE_PLAN_OUTPUT_H
#define CLI_OFFLINE_PLAN_OUTPUT_H

#include "cli/offline/offline.h"

/* Returns the manifest of a row's task, or NULL. */
static inline const struct manifest *plan_manifest(const struct offline *offline,
                                                   const char *creator, const char *task,
                                                   const char *workload)
{
    return offline_manifest(offline, creator ? creator : task, workload);
}

void plan_write_tasks(const struct offline *offline, json_writer *json, const char *key,
                      const struct task_rows *rows);
void plan_write_evicted(json_writer *json, const struct plan_view *view);
/* Writes the keys "placed", "unplaced" and "evicted". */
void plan_write(const struct offline *offline, json_writer *json, const struct plan_view *view);
/* Writes those keys, and also what a proposal stops, updates and stalls. */
void plan_write_run(const struct offline *offline, json_writer *json, const struct plan_view *view);

/* Each of these prints a blank line and a table, or nothing if there are no rows. */
void plan_print_placed(const struct offline *offline, const struct plan_view *view,
                       const char *headings);
void plan_print_evicted(const struct offline *offline, const struct plan_view *view);
/* Prints the unplaced tasks that affect the verdict if `affects_verdict` is true, and otherwise the
 * others. `heading` may be NULL. */
void plan_print_unplaced(const struct offline *offline, const struct plan_view *view,
                         bool affects_verdict, const char *heading);
/* Prints the rollouts that cannot finish, to follow the unplaced tasks. */
void plan_print_stalled(const struct offline *offline, const struct plan_view *view);

struct plan_part {
    size_t count;
    const char *what;
};

/* Returns a summary such as "2 pods cannot be placed, 4 placed", as an atom. Parts with a count of
 * 0 are left out. */
const char *plan_summary(const struct offline *offline, const struct plan_part *parts,
                         size_t count);

/* These count the tasks that make the verdict no: the unplaced tasks, and the victims that have
 * nowhere to go. */
size_t plan_count_unplaced(const struct plan_view *view);
size_t plan_count_unplaced_victims(const struct plan_view *view);

/* Returns whether the order of placement is the only thing in doubt. */
bool plan_doubts_only_order(const struct offline *offline);
/* Returns "in some orders, " if order is why the verdict is "cannot tell", and otherwise "". */
const char *plan_order_caveat(const struct offline *offline, enum verdict verdict);

#endif
