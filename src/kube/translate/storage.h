/* Matching claims with volumes, as the volume controller and the scheduler's binder do. */
#ifndef KUBE_TRANSLATE_STORAGE_H
#define KUBE_TRANSLATE_STORAGE_H

#include "kube/objects/lookups.h"

bool storage_can_provision(const struct storage_class *class);

enum volume_scope {
    VOLUME_SCOPE_CLUSTER,
    VOLUME_SCOPE_ZONE,
    VOLUME_SCOPE_NODE,
};

/* Where a volume that the class makes can be used, as its other volumes or its provisioner's name
 * show it. With no sign, it is a zone. */
enum volume_scope storage_scope_of(struct kube *kube, const struct storage_class *class);
/* The CSI driver or provisioner of the claim's volume, or NULL. */
const char *storage_driver_of(const struct kube *kube, const struct claim *claim);
/* Whether the claim's volume can be attached to only one node at a time. */
bool storage_is_single_attach(const struct kube *kube, const struct claim *claim);

/* The volumes that could serve the claim, by the nodes that reach them. A volume that is
 * reserved for the claim is the only one. */
LIST(struct free_volume_set) storage_free_volumes(struct kube *kube, const struct claim *claim);
/* The nodes for which the class has capacity to make the claim's volume. */
matcher storage_nodes_with_capacity(struct kube *kube, const struct claim *claim,
                                    const struct storage_class *class);

/* Takes charge of a claim that a proposal makes, unless it exists: gives it the default class and
 * binds it if that would happen at once. */
void storage_add_claim(struct kube *kube, struct claim *claim);

#endif
