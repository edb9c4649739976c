/* Reads the node groups of a cluster's autoscalers into the model of whatif/groups.
 *
 *   karpenter.h           NodePools, and which pods Karpenter serves
 *   cluster_autoscaler.h  the groups of its status and of Cluster API
 *   autoscaler_flags.h    its flags that limit them all
 *   autoscaler_status.h   parses that status
 *   group_names.h         matches its groups with nodes
 *   controller_pods.h     whether an autoscaler itself is running
 *   hardware_labels.h     which labels a catalogue leaves open
 *   group_nodes.h         what a group's nodes show of its next node */
#ifndef KUBE_AUTOSCALERS_AUTOSCALERS_H
#define KUBE_AUTOSCALERS_AUTOSCALERS_H

#include "kube/objects/kube.h"
#include "whatif/groups/scaling_group.h"

/* Fills in `sim->groups`, from the dump and the proposal. */
void autoscalers_read(struct kube *kube, struct simulation *sim);

#endif
