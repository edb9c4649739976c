/* ResourceQuotas, as they admit what a proposal creates. Each call returns the API server's reason
 * for refusing, or NULL and charges the object. */
#ifndef KUBE_ADMISSION_QUOTA_H
#define KUBE_ADMISSION_QUOTA_H

#include "kube/objects/kube.h"

const char *quota_admit_pod(struct kube *kube, const struct pod *pod);
const char *quota_admit_claim(struct kube *kube, const struct claim *claim);
/* For a claim that exists, and asks for so much more. */
const char *quota_admit_claim_resize(struct kube *kube, const struct claim *claim, int64_t bytes);
/* For one more of a resource, as kind_resource() names it. An object that the dump might lack
 * though it exists is named by `may_exist`, which is else NULL. */
const char *quota_admit_object(struct kube *kube, const char *namespace, const char *resource,
                               const char *may_exist);
/* For its load balancer and its node ports, before it is put in the store. */
const char *quota_admit_service(struct kube *kube, const struct service *service);
bool quota_exists_in(struct kube *kube, const char *namespace);
void quota_release_pod(struct kube *kube, const struct pod *pod);
/* For one that stays, terminating, past its grace period. */
void quota_release_stuck_pod(struct kube *kube, const struct pod *pod);

#endif
