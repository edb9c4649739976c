/* ResourceQuotas, as they admit what a proposal creates. Each call returns the API server's reason
 * for refusing, or NULL and charges the object. */
#ifndef KUBE_QUOTA_H
#define KUBE_QUOTA_H

#include "kube/kube.h"

const char *quota_admit_pod(struct kube *kube, const struct pod *pod);
const char *quota_admit_claim(struct kube *kube, const struct claim *claim);
void quota_release_pod(struct kube *kube, const struct pod *pod);
/* For one that stays, terminating, past its grace period. */
void quota_release_lost_pod(struct kube *kube, const struct pod *pod);

#endif
