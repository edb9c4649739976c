/* The PodSecurity admission plugin, which enforces the Pod Security Standards for a namespace. */
#ifndef KUBE_ADMISSION_POD_SECURITY_H
#define KUBE_ADMISSION_POD_SECURITY_H

#include "kube/objects/kube.h"

/* Returns why the namespace would refuse the pod, or NULL. `namespace` may be NULL. */
const char *pod_security_check(struct kube *kube, const struct pod_spec *spec,
                               const struct kube_namespace *namespace);
bool pod_security_is_enforced(const struct kube_namespace *namespace);

#endif
