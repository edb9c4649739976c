/* How each of the three scenarios prepares and reports its runs. */
#ifndef EVAL_LIVE_SCENARIOS_H
#define EVAL_LIVE_SCENARIOS_H

#include "eval/live/live_run.h"
#include "eval/live/node_usage.h"
#include "eval/live/result_tree.h"

/* The state of one case while it runs. */
struct case_state {
    const struct perf_case *perf_case;
    struct test_cluster *cluster;
    struct result_tree *tree;
    struct arena arena;
    struct bench_candidate candidate; /* the scheduler and pods of the current run */
    bool has_several_schedulers;
    VEC(struct series) lines; /* throughput: a chart line for each scheduler */
    struct text tables[2];    /* the tables of the schedulers that have run so far */
    struct usage_table usage; /* node_fairness: the usable nodes */
    double request;           /* node_fairness: the amount that each pod requests */
};

/* Each adds the results of a finished run to the tree, at `depth`. */
void throughput_report(struct case_state *state, const struct live_run *run, int depth);
void e2e_perf_report(struct case_state *state, const struct live_run *run, int depth);
void node_fairness_report(struct case_state *state, const struct live_run *run, int depth);

/* Draws the chart of all schedulers. Call it after the last run of a case. */
void throughput_draw(struct case_state *state, size_t pods);
/* Computes the candidate's request from the free resources. Call it before each run. On failure,
 * `*step` is the name of the step to report. */
bool node_fairness_prepare(struct case_state *state, const char **step);
/* Gives the candidate a request for the dry run, which comes before any synthetic node exists. */
bool node_fairness_check(struct case_state *state);

#endif
