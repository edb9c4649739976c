/* Reports the results of a replay as tables, JSON, charts and an HTML page. */
#ifndef EVAL_REPLAY_REPORT_H
#define EVAL_REPLAY_REPORT_H

#include "base/output/terminal.h"
#include "eval/replay/run.h"

struct replay {
    struct trace trace;
    long fill; /* the percentage of --fill, or 0 for a replay in simulated time */
    VEC(struct replay_result) runs;
    bool has_gpus, has_stats;
    double load_seconds;
};

/* Returns the name of a run's policy, as an atom. */
const char *replay_label(const struct replay *replay, const struct replay_result *run);
/* Iterates over the percentages of a fill that are reported. Start with 0. Returns the next
 * percentage, or 0 after the last. */
long replay_next_percent(const struct replay *replay, long percent);
/* Returns the mean of a fill's figure over its seeds, at one percentage. */
static inline double replay_mean(const struct replay_result *run, const struct number_list *sums,
                                 long percent)
{
    return sums->at[percent] / (double)run->seeds;
}

/* Returns the share of the started jobs of several tasks, of which there must be some. */
static inline double replay_percent_in_one_rack(const struct replay_result *run)
{
    return 100 * (double)run->gangs_in_one_rack / (double)run->gangs;
}

void replay_print(const struct replay *replay, const struct terminal *terminal, bool is_wide);
void replay_write_json(const struct replay *replay, FILE *file);
/* Appends the HTML page to `page`. Unless `folder` is NULL, it also saves the page, the charts and
 * the JSON there. */
stow_status replay_make_page(const struct replay *replay, const char *folder, struct text *page,
                             stow_error *err);

#endif
