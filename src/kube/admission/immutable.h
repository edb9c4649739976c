/* The fields that the API server lets no update change. */
#ifndef KUBE_ADMISSION_IMMUTABLE_H
#define KUBE_ADMISSION_IMMUTABLE_H

#include "kube/objects/kube.h"

/* Why the server would refuse to make `old` into `fresh`, or NULL. Pods are not compared here. */
const char *immutable_check(struct kube *kube, const struct object *old,
                            const struct object *fresh);
/* The refusal for a change to that field, or NULL if the object is taken to be made anew. */
const char *immutable_refusal(struct kube *kube, const struct object *fresh, const char *field);

#endif
