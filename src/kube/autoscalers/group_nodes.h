/* Infers a group's next node from the nodes that it has: their types, zones, labels and taints. */
#ifndef KUBE_AUTOSCALERS_GROUP_NODES_H
#define KUBE_AUTOSCALERS_GROUP_NODES_H

#include "kube/objects/kube.h"
#include "whatif/groups/scaling_group.h"

#define ZONE_ID "topology.k8s.aws/zone-id"

struct group_nodes {
    const struct kube_node **at;
    size_t count, capacity;
};

void group_nodes_add_members(struct kube *kube, struct simulation *sim, struct scaling_group *group,
                             const struct group_nodes *nodes);
/* Returns the zones of the nodes, sorted. */
LIST(char) group_nodes_zones(struct kube *kube, const struct group_nodes *nodes);
/* Returns the labels that put a node in a zone: the usual one, and the others for it that the nodes
 * have, such as a CSI driver's. */
label_list group_nodes_zone_labels(struct kube *kube, const struct group_nodes *nodes,
                                   const char *zone);
/* Returns the nodes to copy: one for each instance type, and with `by_taints` for each set of
 * lasting taints too. The caller frees the list. */
struct group_nodes group_nodes_models(struct kube *kube, const struct group_nodes *nodes,
                                      bool by_taints);
/* Returns a type that copies the node, with its lasting taints. */
struct group_type group_type_like(struct kube *kube, const struct kube_node *model);
/* Returns the lasting taints that all the nodes have, apart from those that are just starting. */
LIST(struct taint) group_nodes_common_taints(struct kube *kube, const struct group_nodes *nodes);
/* Returns the taints of the newest node that has had the time to start, if it has not done so. */
LIST(struct taint) group_nodes_stuck_taints(struct kube *kube, const struct group_nodes *nodes);
/* Returns the taints as struct node_type has them. */
LIST(char) taint_texts(struct kube *kube, LIST(struct taint) taints);

#endif
