/* What translation remembers about devices. It is reached as `kube->translate->devices`. The keys
 * of its maps are atoms, and so are the values of all but `selectors`.
 *
 *   device_pools.h       ResourceSlices and DeviceTaintRules -> the engine's pools
 *   device_selectors.h   CEL expressions -> the engine's selectors
 *   pod_claims.h         which ResourceClaim or template each entry of a pod stands for
 *   translate_devices.c  those claims, and extended resources -> a clause of the pod's spec
 *   allocations.h        allocated claims <-> the engine's grants
 *   device_proposals.h   applying proposed objects
 *   device_messages.h    why a pod gets no devices */
#ifndef KUBE_TRANSLATE_DEVICE_STATE_H
#define KUBE_TRANSLATE_DEVICE_STATE_H

#include "base/core/map.h"

struct device_state {
    struct map slices_by_pool; /* "driver/pool" -> the keys of its slices, sorted */
    struct map pools;          /* "driver/pool" -> struct placed_pool */
    struct map pools_by_node;  /* a node's name -> the names of its own pools, sorted */
    struct map shared_pools;   /* the set of names of the pools that several nodes reach */
    struct map stale_pools;    /* the set of names of the pools that must be translated again */
    struct map selectors;      /* an expression -> its compiled form */
    /* What hides devices, or their users, from us: a description of an object -> the cause. */
    struct map unknowns;
    bool has_pinned_claims;
};

#endif
