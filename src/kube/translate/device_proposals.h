/* Applies the proposed objects of resource.k8s.io, for proposals_apply(). */
#ifndef KUBE_TRANSLATE_DEVICE_PROPOSALS_H
#define KUBE_TRANSLATE_DEVICE_PROPOSALS_H

#include "kube/objects/kube.h"

/* Returns whether `old` is a ResourceClaim that stays as it is, with its allocation. */
bool device_proposal_keeps(const struct object *old, const struct object *proposed);
/* Call this before a proposed object enters the store. `old` may be NULL. */
void device_proposal_note(struct kube *kube, const struct object *old,
                          const struct object *proposed);
/* Gives the nodes their new devices, once all objects are in the store. */
stow_status device_proposals_finish(struct kube *kube, stow_error *err);

#endif
