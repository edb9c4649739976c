/* Live benchmarks, which compare schedulers on a real cluster with the scenarios of YuniKorn's
 * perf-tools. A scenario has cases, and each case is run once for each scheduler in each round.
 *
 *   live_bench.c     checks the input, and runs the cases in order
 *   perf_config.c    reads conf.yaml
 *   test_cluster.c   sends requests to the API server, and handles Ctrl-C
 *   objects.c        creates the Deployments and synthetic nodes
 *   cleanup.c        deletes them again
 *   live_run.c       runs one scheduler on one case, and times its pods
 *   node_usage.c     lists the usable nodes, and what is requested on each
 *   throughput.c, e2e_perf.c, node_fairness.c   report the three scenarios (scenarios.h)
 *   result_tree.c    writes the report in perf-tools' format */
#ifndef EVAL_LIVE_LIVE_BENCH_H
#define EVAL_LIVE_LIVE_BENCH_H

#include "eval/bench/results.h"
#include "eval/live/perf_config.h"

/* The command line's options. Each overrides the configuration, unless it is NULL or 0. */
struct live_bench_options {
    const char *kubeconfig, *context;
    const char *scenarios; /* separated by commas */
    const char *const *schedulers;
    size_t scheduler_count, synthetic_nodes, repeats;
    /* Whether to create all pods behind a scheduling gate first, and then release them together. */
    bool preloads;
};

struct live_bench_report {
    /* If this is NULL, it is set to a default, which the configuration owns. */
    const char *folder;
    struct text text, markup; /* the report as plain text, and as HTML with the charts */
};

/* Runs the benchmark. If it returns an error, nothing was created in the cluster. A later failure
 * is reported as a failed entry in `results`. */
stow_status live_bench_run(struct perf_config *config, const struct live_bench_options *options,
                           struct bench_results *results, struct live_bench_report *report,
                           stow_error *err);
/* Deletes what any earlier benchmark left behind: objects in the configured namespace, and
 * nodes. */
stow_status live_bench_clean_up(struct perf_config *config,
                                const struct live_bench_options *options, stow_error *err);

#endif
