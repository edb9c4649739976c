/* Mutating webhooks. No dump says what they do, so that is learnt from the pods that they have
 * seen.
 *
 * Pods are of one class if the same webhooks match them and they have the same opt-ins. Each
 * distinct mutation in a class is a variant, and a new pod of the class may get any (variants.h).
 */
#ifndef KUBE_ADMISSION_WEBHOOKS_H
#define KUBE_ADMISSION_WEBHOOKS_H

#include "kube/admission/admission_state.h"

enum {
    MAX_WEBHOOK_VARIANTS = 8
};

/* Gives a new pod the present variant. Returns why the result is in doubt, or NULL. */
const char *webhooks_mutate(struct kube *kube, struct pod_spec *spec, const char *namespace,
                            label_list labels);
/* The same for the copy that replaces a running pod, which mostly shows the effect already. */
const char *webhooks_mutate_replacement(struct kube *kube, struct pod_spec *spec,
                                        const struct pod *pod);
/* Why a webhook would keep such a pod from being created, or NULL; see webhook_backends.h. */
const char *webhooks_refusal(struct kube *kube, const char *namespace, label_list labels,
                             const struct pod *gone);
/* Whether some class has several variants. */
bool webhooks_may_vary(struct kube *kube);
/* Learns from the cluster as it was dumped, so call it before a proposal is applied. */
void webhooks_learn(struct kube *kube);

#endif
