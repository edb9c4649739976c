/* Creates the Kubernetes objects of a live benchmark. */
#ifndef EVAL_LIVE_OBJECTS_H
#define EVAL_LIVE_OBJECTS_H

#include "eval/live/test_cluster.h"

/* A scheduler under test, and the pods that one run gives it. */
struct bench_candidate {
    const struct perf_case *perf_case;
    const char *scheduler;
    const struct request_config *requests;
    size_t request_count;
};

/* Asks whether the server would accept the candidate's Deployments and pods. Creates nothing. */
bool objects_dry_run(struct test_cluster *cluster, const struct bench_candidate *candidate);
bool objects_create_deployments(struct test_cluster *cluster,
                                const struct bench_candidate *candidate);
/* Creates the nodes that --synthetic-nodes asks for, if any. */
bool objects_create_nodes(struct test_cluster *cluster);
/* Returns the label selector of the nodes that the benchmark uses, or NULL for all nodes. */
const char *objects_node_selector(struct test_cluster *cluster);

#endif
