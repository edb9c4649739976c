/* The clusters that `bench kubernetes` times. They are generated as the dumps that kubectl would
 * print, so that kube-scheduler can be given the same input. */
#ifndef EVAL_BENCH_KUBE_SCENARIO_H
#define EVAL_BENCH_KUBE_SCENARIO_H

#include "eval/bench/scenario.h"

/* The kind of the pending pods. */
enum pod_style {
    PLAIN_REPLICAS,    /* pods with no controller, so nothing spreads them */
    OWNED_REPLICAS,    /* pods of ReplicaSets, so default spreading scores them */
    LABELLED_REPLICAS, /* the same, but each pod has a unique label */
    ZONE_SPREAD,
    HOST_ANTI_AFFINITY,
    ALL_DIFFERENT,
    PREEMPTORS, /* the nodes are full of pods of lower priority */
    GANGS,      /* plain replicas in PodGroups and Queues, under the profile volcano */
    CLAIMS,     /* each node has 8 devices, and each pod has its own claim for one */
    /* These fit nowhere. Each pod claims 16 devices, of a node's 15, or of its two groups of 15
     * with a constraint that they are of one group. */
    TOO_MANY_DEVICES,
    TOO_MANY_OF_A_GROUP,
};

struct kube_scenario {
    enum pod_style style;
    unsigned nodes, pods, workloads; /* the workloads' pods arrive interleaved */
};

void kube_scenario_read(struct reader *r, const struct doc *doc, struct bench_case *out);
/* Appends the scenario's dump to `out`. The output is deterministic. */
void kube_scenario_write(const struct kube_scenario *scenario, struct text *out);

#endif
