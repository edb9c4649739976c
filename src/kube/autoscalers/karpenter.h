/* Karpenter: its NodePools as groups (karpenter.c), and the pods that it adds nodes for
 * (karpenter_pods.c). A group's `frontend_data` is a struct karpenter_pool. */
#ifndef KUBE_AUTOSCALERS_KARPENTER_H
#define KUBE_AUTOSCALERS_KARPENTER_H

#include "kube/objects/autoscaler_objects.h"
#include "whatif/groups/scaling_group.h"

#define CAPACITY_TYPE "karpenter.sh/capacity-type"

struct karpenter_pool {
    struct node_pool spec;
    const struct node_class *class;  /* may be NULL */
    LIST(struct taint) stray_taints; /* that it does not list, and its next node may have */
};

void karpenter_read(struct kube *kube, struct simulation *sim);
/* Returns whether the dump has an object that only a running Karpenter would explain. */
bool karpenter_is_in_dump(struct kube *kube);

/* See struct scaling_ops. */
struct objection karpenter_object_to_pod(struct simulation *sim, const struct scaling_group *group,
                                         const struct pod *pod);
const char *karpenter_object_to_node(struct simulation *sim, task_id task, node_id node);
bool karpenter_may_have_type(struct kube *kube, const struct scaling_group *group, task_id task);

#endif
