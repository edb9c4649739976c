/* Matches claims with volumes, as the volume controller and the scheduler's volume binder do. */
#ifndef KUBE_TRANSLATE_STORAGE_H
#define KUBE_TRANSLATE_STORAGE_H

#include "kube/objects/lookups.h"

/* Returns whether the class, which may be NULL, creates volumes on demand. */
bool storage_can_provision(const struct storage_class *class);

enum volume_scope {
    VOLUME_SCOPE_CLUSTER,
    VOLUME_SCOPE_ZONE,
    VOLUME_SCOPE_NODE,
};

/* Returns where a new volume of the class can be used, judging by its other volumes or its
 * provisioner's name. Without evidence, the scope is a zone. */
enum volume_scope storage_scope_of(struct kube *kube, const struct storage_class *class);
/* Returns the CSI driver or provisioner of the claim's volume, or NULL. */
const char *storage_driver_of(const struct kube *kube, const struct claim *claim);
/* Returns whether the claim's volume can be attached to only one node at a time. */
bool storage_is_single_attach(const struct kube *kube, const struct claim *claim);

/* Returns the volumes that could serve the claim, grouped by their node affinity. If a volume is
 * reserved for the claim, only that volume is returned. */
LIST(struct free_volume_set) storage_free_volumes(struct kube *kube, const struct claim *claim);
/* Returns the nodes on which the class has capacity for the claim's volume, or NULL if the driver
 * does not report capacity. */
matcher storage_nodes_with_capacity(struct kube *kube, const struct claim *claim,
                                    const struct storage_class *class);
/* Returns how much storage those nodes have free. */
LIST(struct storage_room) storage_rooms(struct kube *kube, const struct claim *claim,
                                        const struct storage_class *class);

/* Takes ownership of a new claim, and adds it unless it exists. The claim gets the default class,
 * passes through admission, and is bound if that would happen at once. */
void storage_add_claim(struct kube *kube, struct claim *claim);

#endif
