/* Creates a struct kube, and builds the engine's cluster from the objects in its store.
 *
 * This folder translates between Kubernetes and the engine. Its files are:
 *
 *   build.h        the whole cluster               proposals.h      applying proposed objects
 *   lifetime.c     creating and freeing it         proposed_node.h  doubts about proposed Nodes
 *   nodes.h        Nodes -> the engine's nodes     storage.h        matching claims with volumes
 *   tasks.h        pods -> the engine's tasks      variants.h       asking once for each variant
 *   translate.h    a PodSpec -> the engine's spec  index.h          indexes over the store
 *   translator.h   its helpers and parts           batch_hooks.h    calls up into kube/batch
 *   amounts.h      quantities -> amounts           message.h        kube-scheduler's messages */
#ifndef KUBE_TRANSLATE_BUILD_H
#define KUBE_TRANSLATE_BUILD_H

#include "kube/translate/nodes.h"
#include "kube/translate/tasks.h"

/* Creates an empty cluster with kube-scheduler's default profile. */
struct kube *kube_create(const struct kernels *kernels);
void kube_free(struct kube *kube);
/* Marks the atoms that a live cluster's objects and settings use, before a collection. Indexes and
 * memos are not marked, so call index_rebuild() after the collection. */
void kube_mark_atoms(struct kube *kube);

/* Adds the nodes and the bound pods to the engine. Call it once, when everything is loaded. */
stow_status kube_build(struct kube *kube, stow_error *err);

/* Returns the dump's pods that wait for a node, oldest first and then by name. */
const struct pod_list *kube_pending_pods(struct kube *kube);

#endif
