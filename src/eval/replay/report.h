/* The results of a replay, as tables, JSON, charts and a page. */
#ifndef EVAL_REPLAY_REPORT_H
#define EVAL_REPLAY_REPORT_H

#include "base/output/terminal.h"
#include "eval/replay/run.h"

struct replay {
    struct trace trace;
    long fill; /* a percentage, or 0 in virtual time */
    VEC(struct replay_result) runs;
    bool has_gpus, has_stats;
    double load_seconds;
};

/* An atom. */
const char *replay_label(const struct replay *replay, const struct replay_result *run);
/* The percentages of a fill that are reported. Returns the one after `mark`, or 0; start from 0. */
long replay_next_mark(const struct replay *replay, long mark);
/* Of a fill: the mean over its seeds. */
static inline double replay_mean(const struct replay_result *run, const struct figures *sums,
                                 long mark)
{
    return sums->at[mark] / (double)run->seeds;
}

void replay_print(const struct replay *replay, const struct terminal *terminal, bool is_wide);
void replay_write_json(const struct replay *replay, FILE *file);
/* Also saves each chart and the JSON in `folder`, unless that is NULL. */
stow_status replay_make_page(const struct replay *replay, const char *folder, struct text *page,
                             stow_error *err);

#endif
