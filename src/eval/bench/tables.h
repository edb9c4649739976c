/* Formats benchmark results as tables, for both the terminal and the HTML report. */
#ifndef EVAL_BENCH_TABLES_H
#define EVAL_BENCH_TABLES_H

#include "base/output/table.h"
#include "eval/bench/results.h"

/* Returns a table with a row for each case. */
struct text_table table_of_cases(const struct bench_results *results);
/* Returns a table with a row for each step. If `folds` is set, a long list of cycles is merged into
 * a few ranges. */
struct text_table table_of_steps(const struct bench_result *result, bool merges_cycles);
/* Appends a case's name and parameters. */
void describe_case(struct text *out, const struct bench_result *result);
/* Appends a description of the machine, and an explanation of the columns. */
void describe_method(struct text *out, const struct bench_results *results);

#endif
