/* Applies the proposed objects to the cluster, as the API server would. */
#ifndef KUBE_TRANSLATE_PROPOSALS_H
#define KUBE_TRANSLATE_PROPOSALS_H

#include "kube/objects/kube.h"

/* Keeps the last proposed object of each kind and name. It also applies the Namespaces, since the
 * affinity terms of bound pods depend on their labels. */
void proposals_prepare(struct kube *kube);

/* Admits the proposed objects, and applies those that run no pods, such as classes, claims and
 * nodes. Pods and workloads stay in `kube->proposal.objects`. */
stow_status proposals_apply(struct kube *kube, stow_error *err);

#endif
