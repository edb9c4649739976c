/* Finds the Workload that a pod belongs to, through the pod's owners. */
#ifndef KUBE_KUEUE_POD_OWNERS_H
#define KUBE_KUEUE_POD_OWNERS_H

#include "kube/objects/kube.h"
#include "kube/objects/kueue_objects.h"

/* Maps the owners of a Workload to `value`. */
void pod_owners_index(struct kube *kube, struct map *index, const struct kueue_workload *workload,
                      void *value);
/* Looks in the index for the pod itself, its controller, and that controller's owner. */
void *pod_owners_find(struct kube *kube, const struct map *index, const struct pod *pod);

/* Adds to the set `out` each admitted Workload for which no pod has been created yet. */
void pod_owners_find_unstarted(struct kube *kube, struct map *out);

#endif
