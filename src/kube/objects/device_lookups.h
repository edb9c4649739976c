/* Questions about dynamic resource allocation that are answered from the objects in the store. */
#ifndef KUBE_OBJECTS_DEVICE_LOOKUPS_H
#define KUBE_OBJECTS_DEVICE_LOOKUPS_H

#include "kube/objects/device_objects.h"
#include "kube/objects/kube.h"

/* With a class's name appended, this is an extended resource that the class serves. */
#define CLASS_RESOURCE_PREFIX "deviceclass.resource.kubernetes.io/"

/* Returns the name of the first gate that is off, for a set of enum dra_feature, or NULL. */
const char *dra_first_gate_off(const struct kube *kube, uint64_t features);

/* Returns the class whose devices serve requests for an extended resource, or NULL. */
const struct device_class *device_class_serving(struct kube *kube, const char *resource);

/* Returns the claim that was generated for an entry of the pod's `resourceClaims`.
 * Returns NULL if there is none, or the store lacks it. */
const struct resource_claim *pod_generated_claim(struct kube *kube, const struct pod *pod,
                                                 const char *entry);
/* Returns the name of the claim that the scheduler made for the pod's extended resources, or NULL.
 */
const char *pod_extended_claim_name(struct kube *kube, const struct pod *pod);
/* Returns that claim, or NULL. */
const struct resource_claim *pod_extended_claim(struct kube *kube, const struct pod *pod);
/* Returns NULL if the entry names no template, or the store lacks it. */
const struct resource_claim *pod_claim_template(struct kube *kube, const struct pod *pod,
                                                const struct pod_claim *entry);
/* Returns whether the pod's status says that the entry needs no claim. */
bool pod_claim_is_unneeded(const struct pod *pod, const struct pod_claim *entry);

#endif
