/* What the webhooks of HAMi and KAI do to a pod that asks for a GPU, and HAMi's own quotas. */
#ifndef KUBE_ADMISSION_CARD_ADMISSION_H
#define KUBE_ADMISSION_CARD_ADMISSION_H

#include "kube/objects/cards.h"

/* Applies HAMi's defaults to `spec`. Returns why a webhook denies the pod, or NULL. */
const char *card_admission_admit(struct kube *kube, struct pod_spec *spec, const char *namespace,
                                 label_list labels);
/* Returns what the pod adds to the entries of a quota that only HAMi enforces, by their full names.
 * This is the least that it can add, so card_doubts.c checks a yes again. */
quantities card_admission_quota_charge(struct kube *kube, const struct pod_spec *spec);

#endif
