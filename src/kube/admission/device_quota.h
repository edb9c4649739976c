/* What ResourceClaims add to a quota's usage, under the names that quotas use. A claim is charged
 * when it is created, for the most devices that it might get. */
#ifndef KUBE_ADMISSION_DEVICE_QUOTA_H
#define KUBE_ADMISSION_DEVICE_QUOTA_H

#include "kube/objects/device_lookups.h"

/* Returns the charge for a claim's devices. The count of claims is not part of it. */
quantities device_quota_of_claim(struct kube *kube, const struct resource_claim *claim);

/* Which of the claims that belong to a pod to charge. */
enum pod_claims {
    CLAIMS_OF_NEW_POD, /* all that a new pod with its spec would get */
    EXISTING_CLAIMS,   /* those that are in the dump */
    MISSING_CLAIMS,    /* those that a pending pod of the dump has yet to get */
};

/* Returns the charge for a pod's own claims, with their count. */
quantities device_quota_of_pod(struct kube *kube, const struct pod *pod, enum pod_claims which);

/* Returns whether a pod's request for an extended resource that a class serves takes quota on some
 * nodes only. It is then not charged. */
bool device_quota_depends_on_node(struct kube *kube, const char *namespace, const char *resource);

/* Returns how many devices the scheduler claims for the pod's requests of an extended resource. */
int64_t extended_device_count(struct kube *kube, const struct pod_spec *pod, const char *resource);

#endif
