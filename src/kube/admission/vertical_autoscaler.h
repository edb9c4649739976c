/* Models VerticalPodAutoscalers, which rewrite the requests of their workloads' new pods. */
#ifndef KUBE_ADMISSION_VERTICAL_AUTOSCALER_H
#define KUBE_ADMISSION_VERTICAL_AUTOSCALER_H

#include "kube/objects/kube.h"

/* Returns the autoscaler that acts on the workload's owner, or on the workload if it has no owner;
 * or NULL. */
const struct vertical_autoscaler *vertical_autoscaler_of(struct kube *kube,
                                                         const struct object *workload);
/* Sets the requests to the autoscaler's recommendation. If it has none yet, the requests are only
 * brought within its bounds. */
void vertical_autoscaler_resize(struct kube *kube, const struct vertical_autoscaler *autoscaler,
                                struct pod_spec *spec);

#endif
