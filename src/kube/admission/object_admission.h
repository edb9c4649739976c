/* Decides whether the API server would accept a proposed object. Each call charges the quotas, so
 * make it once for each object. Pods and new claims are charged later, as they are created. */
#ifndef KUBE_ADMISSION_OBJECT_ADMISSION_H
#define KUBE_ADMISSION_OBJECT_ADMISSION_H

#include "kube/objects/kube.h"

/* Returns why the object would be refused, or NULL. */
const char *object_admit(struct kube *kube, const struct object *object);
/* Returns why the object that a workload's controller creates before any pod, such as a ReplicaSet,
 * would be refused; or NULL. */
const char *object_admit_dependent(struct kube *kube, const struct workload *workload);
/* Notes any refusal or doubt for an object whose kind is not in `kind_table`. `minor_version` is
 * that of the newest kubelet, or 0. */
void object_admit_other(struct kube *kube, const struct other_object *object, int minor_version);

#endif
