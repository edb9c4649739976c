/* The LimitRanger admission plugin. Each check returns why it refuses, or NULL. */
#ifndef KUBE_ADMISSION_LIMIT_RANGE_H
#define KUBE_ADMISSION_LIMIT_RANGE_H

#include "kube/objects/kube.h"

void limit_range_apply_defaults(struct kube *kube, struct pod_spec *spec, const char *namespace);
/* What one container may have of a resource. 0 where there is no bound. */
struct container_bounds {
    millis min, max;
};
struct container_bounds limit_range_bounds(struct kube *kube, const char *namespace,
                                           const char *resource);
/* For a spec that has its defaults. */
const char *limit_range_check_pod(struct kube *kube, const struct pod_spec *spec,
                                  const char *namespace);
const char *limit_range_check_claim(struct kube *kube, const struct claim *claim);

#endif
