/* Models mutating webhooks. No dump says what they do, so their effect is learned from the running
 * pods that passed through them.
 *
 * Pods are in the same webhook class if the same webhooks match them and they have the same
 * opt-ins. Each distinct mutation seen in a class is a variant, and a new pod of that class might
 * get any of them. See kube/translate/variants.h. */
#ifndef KUBE_ADMISSION_WEBHOOKS_H
#define KUBE_ADMISSION_WEBHOOKS_H

#include "kube/admission/admission_state.h"

enum {
    MAX_WEBHOOK_VARIANTS = 8
};

/* Applies the chosen variant to a new pod. Returns why the result is in doubt, or NULL. */
const char *webhooks_mutate(struct kube *kube, struct pod_spec *spec, const char *namespace,
                            label_list labels);
/* Does the same for the replacement of a running pod, whose spec usually has the mutation
 * already. */
const char *webhooks_mutate_replacement(struct kube *kube, struct pod_spec *spec,
                                        const struct pod *pod);
/* Returns why a webhook would keep such a pod from being created, or NULL; see
 * webhook_backends.h. */
const char *webhooks_refusal(struct kube *kube, const char *namespace, label_list labels,
                             const struct pod *gone);
/* Returns whether some webhook class has several variants. */
bool webhooks_may_vary(struct kube *kube);
/* Learns the mutations from the dumped pods. Call it before a proposal is applied. */
void webhooks_learn(struct kube *kube);

#endif
