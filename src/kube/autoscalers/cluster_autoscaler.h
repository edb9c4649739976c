/* cluster-autoscaler: the node groups of its status and of Cluster API, and the pods that it adds
 * nodes for. */
#ifndef KUBE_AUTOSCALERS_CLUSTER_AUTOSCALER_H
#define KUBE_AUTOSCALERS_CLUSTER_AUTOSCALER_H

#include "kube/objects/kube.h"
#include "whatif/groups/scaling_group.h"

void cluster_autoscaler_read(struct kube *kube, struct simulation *sim);
/* See struct scaling_ops. */
struct objection cluster_autoscaler_object_to_pod(struct kube *kube, const struct pod *pod);

#endif
