/* The LimitRanger admission plugin. Each check returns the reason for refusing, or NULL. */
#ifndef KUBE_ADMISSION_LIMIT_RANGE_H
#define KUBE_ADMISSION_LIMIT_RANGE_H

#include "kube/objects/kube.h"

/* Gives each container the namespace's default requests and limits, where it states none. */
void limit_range_apply_defaults(struct kube *kube, struct pod_spec *spec, const char *namespace);
/* The least and most of a resource that one container may have. 0 means that there is no bound. */
struct container_bounds {
    millis min, max;
};
struct container_bounds limit_range_bounds(struct kube *kube, const char *namespace,
                                           const char *resource);
/* Checks a spec to which the defaults have been applied. */
const char *limit_range_check_pod(struct kube *kube, const struct pod_spec *spec,
                                  const char *namespace);
const char *limit_range_check_claim(struct kube *kube, const struct claim *claim);

#endif
