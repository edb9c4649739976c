/* Translates the allocations of dumped ResourceClaims into the engine's grants.
 *
 * The claim controller deallocates a claim when the last pod in its `reservedFor` has gone. So a
 * claim that is reserved only for bound pods is a grant of their tasks, and is freed with them. Any
 * other allocated claim is pinned. */
#ifndef KUBE_TRANSLATE_ALLOCATIONS_H
#define KUBE_TRANSLATE_ALLOCATIONS_H

#include "kube/translate/device_pools.h"

/* Returns the grant of an allocated claim. It depends on the pools, so refresh those first. */
const struct grant *allocation_grant(struct kube *kube, const struct resource_claim *claim);
/* Returns the grants for the claims of a pod that is bound in the dump. It notes a claim that the
 * dump lacks, since the devices in use are then not known. */
LIST(struct grant) allocations_of_pod(struct kube *kube, const struct pod *pod);
/* Pins the claims that need it. Call it when the dump's pods have been bound. */
void allocations_pin_all(struct kube *kube);
/* Returns how many of a claim's reservations are not for pods that run or may yet run. */
int64_t allocation_other_users(struct kube *kube, const struct resource_claim *claim);

/* Returns those of a task's grants that are for devices, or else those that are for volumes. */
LIST(struct grant) task_grants_of_kind(struct cluster *cluster, task_id task, bool for_devices);

/* Returns the id of a result's device. */
const struct device_id *allocation_device_id(struct kube *kube, const struct dra_result *result);
/* Returns whether the taint evicts the pods that use one of a claim's devices. */
bool allocation_is_evicted_by(const struct resource_claim *claim, const struct dra_result *result,
                              const struct taint *taint);
/* Returns a taint on one of the claim's devices that evicts the claim's pods, or NULL. */
const struct taint *allocation_evicting_taint(struct kube *kube,
                                              const struct resource_claim *claim);

#endif
