/* The pods behind a mutating webhook. If it must not fail and none answers, no pod that it matches
 * is created. */
#ifndef KUBE_ADMISSION_WEBHOOK_BACKENDS_H
#define KUBE_ADMISSION_WEBHOOK_BACKENDS_H

#include "kube/objects/kube.h"

/* Why one of the webhooks cannot be called, or NULL. `gone` is a pod that has been taken away, or
 * NULL. A workload in the proposal is taken to bring its backends. */
const char *webhook_backends_check(struct kube *kube, LIST(struct webhook) webhooks,
                                   const struct pod *gone);

#endif
