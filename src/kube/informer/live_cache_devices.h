/* Keeps the engine's devices, and their allocations, up to date with a live cluster.
 *
 * A claim's devices are taken while the store has it allocated, or while an allocation is assumed
 * for it. The tasks of its bound and assumed pods have its grant. The claim is pinned too, unless
 * it is reserved only for bound pods, whose eviction would free it. When the last of those has
 * gone, it is pinned again until the watch shows it deallocated. */
#ifndef KUBE_INFORMER_LIVE_CACHE_DEVICES_H
#define KUBE_INFORMER_LIVE_CACHE_DEVICES_H

#include "kube/informer/live_cache.h"
#include "kube/informer/live_device_fields.h"

/* Returns whether the pod has ResourceClaims, or may get one for its extended resources. The pod
 * must have been translated. */
bool live_pod_has_claims(struct kube *kube, const struct pod *pod);
/* Returns the keys of the pod's claims, which need not exist, apart from those that are yet to be
 * generated. With `with_extended`, the claim for extended resources comes last. */
LIST(char) live_claim_keys(struct kube *kube, const struct pod *pod, bool with_extended);
/* Returns the grant that an assumed pod's task has for a claim, or NULL. */
const struct grant *live_grant_for_claim(struct kube *kube, const struct pod *pod, const char *key);

/* Keeps the devices of `grant` taken for an unallocated claim, whatever becomes of its pods. The
 * grant must have the claim's name. NULL ends that. */
void live_cache_assume_allocation(struct live_cache *cache, const char *key,
                                  const struct grant *grant);
/* Returns whether the pod is nominated to a node where devices are about to be free, because their
 * pods have gone and the claim controller has yet to deallocate them. */
bool live_cache_awaits_deallocation(const struct live_cache *cache, const struct pod *pod);

/* The rest is for the other files of the live cache. */

/* Returns the grants that the task of a bound or assumed pod must have, given those that it has. */
LIST(struct grant) live_cache_grants_of(struct live_cache *cache, const struct pod *pod,
                                        LIST(struct grant) had);
/* Pins or unpins the claims of grants that a task has just gained or lost. */
void live_cache_sync_claims(struct live_cache *cache, LIST(struct grant) grants);
/* Notes a version of an object of resource.k8s.io that has just been added or removed. */
void live_cache_note_device_object(struct live_cache *cache, const struct object *object);
/* Translates the pools that have changed, or all of them, and updates the claims on them. Returns
 * the names of the nodes that must be synced. */
LIST(char) live_cache_refresh_pools(struct live_cache *cache, bool all);

#endif
