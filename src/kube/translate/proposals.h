/* Applies what is proposed, as the API server would. */
#ifndef KUBE_TRANSLATE_PROPOSALS_H
#define KUBE_TRANSLATE_PROPOSALS_H

#include "kube/objects/kube.h"

/* Keeps the last of each name, and applies the namespaces, which bound pods' terms must know. */
void proposals_prepare(struct kube *kube);

/* Puts the proposed objects that run no pods (classes, claims, nodes and so on) in place. Pods and
 * workloads stay in `proposals`. */
stow_status proposals_apply(struct kube *kube, stow_error *err);

#endif
