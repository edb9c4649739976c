/* Compares benchmark results with a baseline from an earlier run. */
#ifndef EVAL_BENCH_COMPARE_H
#define EVAL_BENCH_COMPARE_H

#include "eval/bench/results.h"

/* Sets the `baseline` of each case that `old` has too, unless either run of the case failed. `old`
 * must outlive `results`. */
void results_compare(struct bench_results *results, const struct bench_results *old);

/* Returns how a case compares with its baseline, or NULL if it has none:
 *   "faster", "slower"  the medians differ by more than 10%, and the ranges do not overlap
 *   "unsure"            the same, but one of the two was run only once
 *   "unlike"            the two did different work
 *   "same"              any other outcome */
const char *bench_result_change(const struct bench_result *result);

#endif
