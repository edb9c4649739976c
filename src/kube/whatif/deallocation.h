/* The PostFilter of DynamicResources. If a pod fits nowhere, and one of its claims rules out a node
 * and is reserved for nobody else, kube-scheduler deallocates that claim and tries the pod again.
 */
#ifndef KUBE_WHATIF_DEALLOCATION_H
#define KUBE_WHATIF_DEALLOCATION_H

#include "kube/objects/kube.h"

/* Deallocates one such claim for each pending pod, and returns whether there was any. The engine's
 * transaction undoes that. */
bool deallocate_for_pending_pods(struct kube *kube);
/* Returns the key of a claim whose deallocation would let a pending pod fit, or NULL. */
const char *deallocation_that_helps(struct kube *kube, const struct pod *pod);

#endif
