/* cluster-autoscaler's status has the cloud's name for each group, and does not list its nodes.
 * Each provider builds that name from something that the nodes show. */
#ifndef KUBE_AUTOSCALERS_GROUP_NAMES_H
#define KUBE_AUTOSCALERS_GROUP_NAMES_H

#include "kube/objects/kube.h"

/* Each but the first may be NULL. */
struct node_names {
    const char *node, *zone, *eks, *eksctl, *kops, *gke, *aks, *machine_set, *plain;
};

struct node_names group_names_of_node(struct kube *kube, const struct kube_node *node);
/* Returns NULL unless the node is in the group that the cloud has this name for. Otherwise it
 * returns the name that the group's users know, which need not be an atom. */
const char *group_names_match(const struct node_names *names, const char *group);

#endif
