/* Finds the pods that the dump's own workloads should have and do not. `why` explains them, and
 * they compete with proposed pods for quota. */
#ifndef KUBE_CONTROLLERS_MISSING_PODS_H
#define KUBE_CONTROLLERS_MISSING_PODS_H

#include "kube/controllers/ownership.h"
#include "kube/controllers/reconcile.h"

/* Appends a change for the workload that `why` was asked about, if it lacks pods. If `why` was
 * given no name, appends one for each workload that cannot create the pods that it lacks. */
void missing_pods_add_changes(struct kube *kube, const struct owner_index *owners,
                              struct workload_change_list *out);

/* Returns the key of a ReplicaSet that lacks pods, and that could use up the quota which the new
 * pod needs, or NULL. The pod must already be charged to the quota. */
const char *missing_pods_quota_competitor(struct kube *kube, const struct pod *pod);

#endif
