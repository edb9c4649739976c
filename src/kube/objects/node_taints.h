/* Which of a node's taints a new node like it would have. */
#ifndef KUBE_OBJECTS_NODE_TAINTS_H
#define KUBE_OBJECTS_NODE_TAINTS_H

#include "base/util/text.h"
#include "sched/plugins/clauses.h"

/* Returns whether a taint reflects a node's current state, which a new node would not share. */
static inline bool taint_is_transient(const struct taint *taint)
{
    return text_begins(taint->key, "node.kubernetes.io/") ||
           text_begins(taint->key, "startup-taint.cluster-autoscaler.kubernetes.io/") ||
           text_begins(taint->key, "status-taint.cluster-autoscaler.kubernetes.io/") ||
           text_begins(taint->key, "ignore-taint.cluster-autoscaler.kubernetes.io/") ||
           text_is_one_of(taint->key,
                          "ToBeDeletedByClusterAutoscaler DeletionCandidateOfClusterAutoscaler "
                          "karpenter.sh/disrupted node.cloudprovider.kubernetes.io/uninitialized "
                          "node.cloudprovider.kubernetes.io/shutdown");
}

#endif
