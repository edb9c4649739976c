/* Puts Nodes into the engine. */
#ifndef KUBE_TRANSLATE_NODES_H
#define KUBE_TRANSLATE_NODES_H

#include "kube/objects/kube.h"

/* Adds or replaces a node. A node that could not be read gets no capacity. */
stow_status kube_put_node(struct kube *kube, const struct kube_node *node, stow_error *err);
/* Adds a made-up node, which has these pools and a copy of the shared GPUs that its labels hold. */
stow_status kube_put_new_node(struct kube *kube, const struct kube_node *node,
                              LIST(struct device_pool) pools);

/* Returns NULL for NO_NODE. */
static inline const char *kube_node_name(const struct kube *kube, node_id node)
{
    return node == NO_NODE ? NULL : kube->cluster->nodes[node].def->name;
}

#endif
