/* Checks the pods behind mutating webhooks. If a webhook's failurePolicy is Fail and no pod
 * answers, then no pod that the webhook matches can be created. */
#ifndef KUBE_ADMISSION_WEBHOOK_BACKENDS_H
#define KUBE_ADMISSION_WEBHOOK_BACKENDS_H

#include "kube/objects/kube.h"

/* Returns why one of the webhooks cannot be called, or NULL. `gone` is a pod that has been removed,
 * or NULL. A proposed workload that the Service selects counts as a backend. */
const char *webhook_backends_check(struct kube *kube, LIST(struct webhook) webhooks,
                                   const struct pod *gone);

#endif
