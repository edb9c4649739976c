/* Admits the growth of claims that exist already, whether a manifest or an operator asks for it. */
#ifndef KUBE_ADMISSION_CLAIM_GROWTH_H
#define KUBE_ADMISSION_CLAIM_GROWTH_H

#include "kube/objects/kube.h"

/* Returns why the claim may not grow to `bytes`, or else charges the quotas and returns NULL. */
const char *claim_growth_admit(struct kube *kube, const struct claim *claim, int64_t bytes);
/* Does the same for the claims of an operator's StatefulSet that are smaller than their template,
 * if its row gives that template the label stowplan/grows. */
const char *claim_growth_admit_set(struct kube *kube, const struct workload *set);

#endif
