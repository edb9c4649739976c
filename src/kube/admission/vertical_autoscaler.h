/* VerticalPodAutoscalers, which rewrite the requests of their workloads' new pods. */
#ifndef KUBE_ADMISSION_VERTICAL_AUTOSCALER_H
#define KUBE_ADMISSION_VERTICAL_AUTOSCALER_H

#include "kube/objects/kube.h"

/* The one that acts on the pods of this workload, or of its owner; or NULL. */
const struct vertical_autoscaler *vertical_autoscaler_of(struct kube *kube,
                                                         const struct object *workload);
/* With no recommendation yet, requests are only brought within the autoscaler's bounds. */
void vertical_autoscaler_resize(struct kube *kube, const struct vertical_autoscaler *autoscaler,
                                struct pod_spec *spec);

#endif
