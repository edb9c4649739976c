/* Setting results against older ones. */
#ifndef EVAL_BENCH_COMPARE_H
#define EVAL_BENCH_COMPARE_H

#include "eval/bench/results.h"

/* Fills in the `before` of each case that `old` has too, unless either failed. It is lent. */
void results_compare(struct bench_results *results, const struct bench_results *old);

/* "faster" or "slower" if the medians differ by more than a tenth and the ranges do not overlap;
 * "unsure" if they do but either was run only once; otherwise "same". But "unlike" if they did
 * different work, and NULL with no `before`. */
const char *bench_result_change(const struct bench_result *result);

#endif
