/* Creates a struct kube, and builds the engine's cluster from the objects in its store.
 *
 * This folder translates between Kubernetes and the engine. Its files are:
 *
 *   build.h          the whole cluster
 *   lifetime.c       creating and freeing a struct kube
 *   nodes.h          Nodes -> the engine's nodes
 *   tasks.h          pods -> the engine's tasks
 *   translate.h      a PodSpec -> the engine's spec
 *   translator.h     the state of one such translation
 *   amounts.h        quantities -> amounts
 *   proposals.h      applying proposed objects
 *   hooks.h          the phases of a proposal that has Helm hooks; hook_order.h orders them
 *   releases.h       whether a proposal is an install or an upgrade
 *   proposed_node.h  doubts about proposed Nodes
 *   storage.h        matching claims with volumes
 *   device_state.h   dynamic resource allocation, with a list of its files
 *   variants.h       asking a question once for each variant
 *   index.h          indexes over the store
 *   batch_hooks.h    calls up into kube/batch
 *   message.h        kube-scheduler's messages
 */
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
