/* Checks updates for changes to fields that the API server treats as immutable. */
#ifndef KUBE_ADMISSION_IMMUTABLE_H
#define KUBE_ADMISSION_IMMUTABLE_H

#include "kube/objects/kube.h"

/* Returns why the API server would refuse to update `old` to `fresh`, or NULL. Pods are not
 * compared here. */
const char *immutable_check(struct kube *kube, const struct object *old,
                            const struct object *fresh);
/* Returns the refusal for a change to `field`, or NULL if the object is deleted and created
 * again. */
const char *immutable_refusal(struct kube *kube, const struct object *fresh, const char *field);

#endif
