/* Results as tables, for the terminal and for the page alike. */
#ifndef EVAL_BENCH_TABLES_H
#define EVAL_BENCH_TABLES_H

#include "base/output/table.h"
#include "eval/bench/results.h"

/* A row for each case. */
struct text_table table_of_cases(const struct bench_results *results);
/* With `folds`, many cycles are shown as a few spans. */
struct text_table table_of_steps(const struct bench_result *result, bool folds);
/* Adds a case's name with its parameters. */
void describe_case(struct text *out, const struct bench_result *result);
/* Adds what they ran on, and how to read them. */
void describe_method(struct text *out, const struct bench_results *results);

#endif
