/* The ResourceQuota admission plugin. Each quota_admit_ function returns the API server's reason
 * for refusing an object, or else charges the quotas and returns NULL. The undo log rolls charges
 * back. */
#ifndef KUBE_ADMISSION_QUOTA_H
#define KUBE_ADMISSION_QUOTA_H

#include "kube/objects/device_objects.h"
#include "kube/objects/kube.h"

/* Admits a pod with the ResourceClaims that are generated for it. If one of those is refused, the
 * reason begins with CLAIM_IS_FORBIDDEN. */
const char *quota_admit_pod(struct kube *kube, const struct pod *pod);
/* Admits the ResourceClaims that a pending pod of the dump has yet to get, and leaves the result in
 * `missing_claims` of struct admission_state. */
void quota_admit_missing_claims(struct kube *kube, const struct pod *pod);
/* Admits the devices of a ResourceClaim. quota_admit_object() counts the claim itself. */
const char *quota_admit_devices(struct kube *kube, const struct resource_claim *claim);
const char *quota_admit_claim(struct kube *kube, const struct claim *claim);
/* Admits the growth of an existing claim by `bytes`. */
const char *quota_admit_claim_resize(struct kube *kube, const struct claim *claim, int64_t bytes);
/* Admits one more object of a resource, as kind_resource() names it. If the object might exist
 * although the dump lacks it, `may_exist` describes it, and a refusal may become a doubt. Otherwise
 * `may_exist` is NULL. */
const char *quota_admit_object(struct kube *kube, const char *namespace, const char *resource,
                               const char *may_exist);
/* Admits a Service's load balancer and node ports. Call it before the Service is put in the
 * store. */
const char *quota_admit_service(struct kube *kube, const struct service *service);
/* Keeps a namespace's present quotas for the hooks that run before the release changes them. */
void quota_keep_for_hooks(struct kube *kube, const char *namespace);
/* Call this before a quota of the namespace is added or replaced. */
void quota_forget_usage(struct kube *kube, const char *namespace);
bool quota_exists_in(struct kube *kube, const char *namespace);
/* Gives back the charge for a pod that is deleted. */
void quota_release_pod(struct kube *kube, const struct pod *pod);
/* Gives back the charge for a pod that stays Terminating past its grace period. The pod still
 * counts toward `count/pods`. */
void quota_release_stuck_pod(struct kube *kube, const struct pod *pod);

/* A quota's usage as it was loaded and as it is now, with one amount for each entry of `hard`. */
struct quota_use {
    const millis *loaded, *now;
};

/* Both lists are NULL if nothing has been charged in the quota's namespace. */
struct quota_use quota_use_of(const struct kube *kube, const struct resource_quota *quota);
/* A deleted quota refuses nothing, but still counts. */
void quota_set_deleted(struct kube *kube, const struct object *quota, bool is_deleted);

#endif
