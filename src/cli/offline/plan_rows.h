/* The parts of a plan, as every command prints and writes them. */
#ifndef CLI_OFFLINE_PLAN_ROWS_H
#define CLI_OFFLINE_PLAN_ROWS_H

#include "cli/offline/offline.h"

void plan_write_tasks(const struct offline *offline, json_writer *json, const char *key,
                      const struct task_rows *rows);
void plan_write_evicted(json_writer *json, const struct plan_view *view);
/* `placed`, `unplaced` and `evicted`. */
void plan_write(const struct offline *offline, json_writer *json, const struct plan_view *view);
/* The same, with what a proposal stops, updates and stalls. */
void plan_write_play(const struct offline *offline, json_writer *json,
                     const struct plan_view *view);

/* Each prints nothing if it has no rows, and else begins with a blank line. */
void plan_print_placed(const struct offline *offline, const struct plan_view *view,
                       const char *headings);
void plan_print_evicted(const struct offline *offline, const struct plan_view *view);
/* Those that count, or the others. With no heading, they follow at once. */
void plan_print_unplaced(const struct offline *offline, const struct plan_view *view, bool counts,
                         const char *heading);

struct plan_part {
    size_t count;
    const char *what;
};

/* "2 pods cannot be placed, 4 placed", of the parts that are not 0. An atom. */
const char *plan_sum_up(const struct offline *offline, const struct plan_part *parts, size_t count);

/* Those that count: first the unplaced, then the victims with nowhere to go. */
size_t plan_count_unplaced(const struct plan_view *view);
size_t plan_count_stranded(const struct plan_view *view);

/* As offline_play_first(), in that rerun. */
stow_status plan_play_first(struct offline *offline, size_t rerun, struct plan_view *proposal,
                            stow_error *err);
/* Whether some order works, and nothing else is in doubt. */
bool plan_doubts_only_order(const struct offline *offline);
/* To begin the sentence of a verdict: "in some orders, " if that is why it cannot be told. */
const char *plan_hedge(const struct offline *offline, enum verdict verdict);

#endif
