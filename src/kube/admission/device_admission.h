/* What the API server checks in a new object of resource.k8s.io, beyond its shape. */
#ifndef KUBE_ADMISSION_DEVICE_ADMISSION_H
#define KUBE_ADMISSION_DEVICE_ADMISSION_H

#include "kube/objects/device_lookups.h"

/* This begins the reason that a pod waits for a claim that the API server refuses. */
#define CLAIM_IS_FORBIDDEN "its ResourceClaim is forbidden: "

/* Returns why the API server would refuse a proposed object, or NULL. It may note doubts. */
const char *device_object_admit(struct kube *kube, const struct device_object *object);

/* Returns why the namespace of a claim or a template forbids its admin access, or NULL. Sets
 * `*doubt` if the dump does not show that. */
const char *device_check_admin_access(struct kube *kube, const struct resource_claim *claim,
                                      const char **doubt);

#endif
