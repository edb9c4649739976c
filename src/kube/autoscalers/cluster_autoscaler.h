/* Reads cluster-autoscaler's node groups, from its status and from Cluster API. */
#ifndef KUBE_AUTOSCALERS_CLUSTER_AUTOSCALER_H
#define KUBE_AUTOSCALERS_CLUSTER_AUTOSCALER_H

#include "kube/objects/kube.h"
#include "whatif/groups/scaling_group.h"

void cluster_autoscaler_read(struct kube *kube, struct simulation *sim);

#endif
