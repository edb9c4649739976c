/* Puts Nodes into the engine. */
#ifndef KUBE_TRANSLATE_NODES_H
#define KUBE_TRANSLATE_NODES_H

#include "kube/objects/kube.h"

/* Adds or replaces a node. A node that could not be read gets no capacity. */
stow_status kube_put_node(struct kube *kube, const struct kube_node *node, stow_error *err);
/* Does the same for a node that gets a copy of the devices of the node named `like`. */
stow_status kube_put_node_like(struct kube *kube, const struct kube_node *node, const char *like,
                               stow_error *err);

/* Returns NULL for NO_NODE. */
static inline const char *kube_node_name(const struct kube *kube, node_id node)
{
    return node == NO_NODE ? NULL : kube->cluster->nodes[node].def->name;
}

#endif
