/* Notes the effects of a proposed Node that stowplan does not model. */
#ifndef KUBE_TRANSLATE_PROPOSED_NODE_H
#define KUBE_TRANSLATE_PROPOSED_NODE_H

#include "kube/objects/kube.h"

/* Call it before the node is put in the store and the engine. */
void proposed_node_note_doubts(struct kube *kube, const struct kube_node *node);

#endif
