/* Whether the API server would take a proposed object. Each call charges the quotas for it, so it
 * is made once. Pods and new claims are charged as they are created. */
#ifndef KUBE_ADMISSION_OBJECT_ADMISSION_H
#define KUBE_ADMISSION_OBJECT_ADMISSION_H

#include "kube/objects/kube.h"

/* Returns why not, or NULL. */
const char *object_admit(struct kube *kube, const struct object *object);
/* The same for what its controller must create before any pod, such as a ReplicaSet. */
const char *object_admit_dependent(struct kube *kube, const struct workload *workload);
/* Notes its refusal or its doubt. `minor_version` is that of the newest kubelet, or 0. */
void object_admit_other(struct kube *kube, const struct other_object *object, int minor_version);

#endif
