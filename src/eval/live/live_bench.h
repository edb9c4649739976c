/* Racing schedulers on a live cluster, by the scenarios of YuniKorn's perf-tools.
 *
 *   perf_config.c      reading conf.yaml           live_run.c       one scheduler on one case, by a
 * watch test_cluster.c     requests, and Ctrl-C        throughput.c, e2e_perf.c, node_fairness.c
 * the scenarios objects.c   what we create              result_tree.c       the results tree,
 * tables and files cleanup.c     removing it again           node_usage.c     the nodes that count
 *   live_bench.c      all of it in turn */
#ifndef EVAL_LIVE_LIVE_BENCH_H
#define EVAL_LIVE_LIVE_BENCH_H

#include "eval/bench/results.h"
#include "eval/live/perf_config.h"

/* Each overrides the plan, unless it is NULL or 0. */
struct live_bench_options {
    const char *kubeconfig, *context;
    const char *scenarios; /* separated by commas */
    const char *const *schedulers;
    size_t scheduler_count, synthetic_nodes, repeats;
    bool preloads;
};

struct live_bench_report {
    const char *folder;       /* written if it is NULL, and then lent from the plan */
    struct text text, markup; /* the tables and the tree; the latter with the charts */
};

/* An error means that nothing was created. A failure after that is a result with a fault. */
stow_status live_bench_run(struct perf_config *plan, const struct live_bench_options *options,
                           struct bench_results *results, struct live_bench_report *report,
                           stow_error *err);
/* Removes what any race has left, in the plan's namespace and among the nodes. */
stow_status live_bench_clean_up(struct perf_config *plan, const struct live_bench_options *options,
                                stow_error *err);

#endif
