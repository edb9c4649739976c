/* Results as files to keep and to look at. */
#ifndef EVAL_BENCH_PAGE_H
#define EVAL_BENCH_PAGE_H

#include "eval/bench/results.h"

/* Writes results.json, the charts, and report.html, which holds them all and needs no other file.
 * `more` is markup for the end of the page. */
stow_status results_save(const struct bench_results *results, const char *more, const char *folder,
                         stow_error *err);

#endif
