/* The clusters that `bench kubernetes` times, written as the dumps that kubectl would print, so
 * that the same bytes can be given to kube-scheduler. */
#ifndef EVAL_BENCH_KUBE_SCENARIO_H
#define EVAL_BENCH_KUBE_SCENARIO_H

#include "eval/bench/scenario.h"

enum pod_style {
    PLAIN_REPLICAS,    /* pods with no controller, so nothing spreads them */
    OWNED_REPLICAS,    /* of ReplicaSets, so default spreading scores them */
    LABELLED_REPLICAS, /* the same, each with a label of its own */
    ZONE_SPREAD,
    HOST_ANTI_AFFINITY,
    ALL_DIFFERENT,
    PREEMPTORS, /* on nodes that pods of lower priority fill */
    GANGS,      /* plain replicas in PodGroups and Queues, under the profile volcano */
};

struct kube_scenario {
    enum pod_style style;
    unsigned nodes, pods, workloads; /* the workloads' pods arrive interleaved */
};

void kube_scenario_read(struct reader *r, const struct doc *doc, struct bench_case *out);
/* The same bytes every time. */
void kube_scenario_write(const struct kube_scenario *scenario, struct text *out);

#endif
