/* What a pool's node class makes of an instance type: whether it can be launched, and what its node
 * then has for pods. The rules are those of karpenter-provider-aws and of EKS Auto Mode. */
#ifndef KUBE_AUTOSCALERS_NODE_CLASS_H
#define KUBE_AUTOSCALERS_NODE_CLASS_H

#include "kube/autoscalers/karpenter.h"

/* These two return what the kubelet reserves unless the class says otherwise. */
int64_t default_reserved_cpu_milli(int64_t cores);
int64_t default_reserved_memory_mib(int64_t pods);

/* Both apply the class to a type, and return false if it launches no such node. The first is for a
 * type that copies `model`, which may be older than the class. The second is for a catalogue's. */
bool node_class_revise(struct kube *kube, const struct karpenter_pool *pool,
                       const struct kube_node *model, struct group_type *type);
bool node_class_configure(struct kube *kube, const struct karpenter_pool *pool,
                          struct node_type *type);

/* Returns whether a type may have more of the resource than its entry in a catalogue gives it. */
bool node_class_leaves_open(const struct karpenter_pool *pool, const char *resource);
/* Returns whether its nodes report their GPUs with no DaemonSet of the user's. */
bool node_class_has_device_plugin(const struct karpenter_pool *pool);

#endif
