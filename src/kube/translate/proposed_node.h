/* What a Node in a proposal leaves open. */
#ifndef KUBE_TRANSLATE_PROPOSED_NODE_H
#define KUBE_TRANSLATE_PROPOSED_NODE_H

#include "kube/objects/kube.h"

/* Call before the node is put in the store and the engine. */
void proposed_node_note_doubts(struct kube *kube, const struct kube_node *node);

#endif
