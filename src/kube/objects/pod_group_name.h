/* Which PodGroup a pod names, in any of the ways that there are. */
#ifndef KUBE_OBJECTS_POD_GROUP_NAME_H
#define KUBE_OBJECTS_POD_GROUP_NAME_H

#include "kube/objects/kube.h"

/* Returns the key of the pod's PodGroup, which need not exist, or NULL. Sets `*kind` to its kind.
 */
const char *pod_group_key_of(struct kube *kube, const struct pod *pod, enum kind *kind);

#endif
