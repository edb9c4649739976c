/* Predicts the KAI scheduler, offline. Its Queues and PodGroups become queues and jobs of the queue
 * tree, and its rules become an emulation. Read from KAI 0.13.
 *
 *   config.h       its configuration, and node_score.h its choice of a node
 *   queues.h       Queues, and their limits and quotas
 *   fair_share.h   how the queues divide the cluster
 *   pod_grouper.h  the PodGroup that a pod has, or would get
 *   groups.h       a PodGroup's priority, minimums, subgroups and topology
 *   evictions.h    reclaim and preemption
 *   doubts.h       where KAI might do otherwise */
#ifndef KUBE_KAI_KAI_H
#define KUBE_KAI_KAI_H

#include "kube/batch/dialect.h"

extern const struct batch_dialect kai_dialect;

struct kai_doubt {
    const char *reason; /* NULL if the result stands */
    enum assumption assumption;
};

/* Returns why KAI might not agree that a translated pod `fits`, or that it does not. */
struct kai_doubt kai_doubt_of(struct kube *kube, const struct pod *pod, bool fits);

#endif
