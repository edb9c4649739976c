/* Saves benchmark results as files: JSON, charts and an HTML report. */
#ifndef EVAL_BENCH_PAGE_H
#define EVAL_BENCH_PAGE_H

#include "eval/bench/results.h"

/* Writes results.json, the charts and a self-contained report.html into `folder`. `more` is HTML to
 * add at the end of the report. */
stow_status results_save(const struct bench_results *results, const char *more, const char *folder,
                         stow_error *err);

#endif
