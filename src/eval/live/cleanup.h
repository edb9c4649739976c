/* Deletes the objects that live benchmarks have created. */
#ifndef EVAL_LIVE_CLEANUP_H
#define EVAL_LIVE_CLEANUP_H

#include "eval/live/test_cluster.h"

/* Each returns once no such object is left. A NULL `bench_id` matches every benchmark. The first
 * also deletes the pods' Deployments and ReplicaSets. */
bool cleanup_pods(struct test_cluster *cluster, const char *bench_id, bool has_kubelets);
bool cleanup_nodes(struct test_cluster *cluster, const char *bench_id);

#endif
