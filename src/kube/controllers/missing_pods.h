/* The pods that the cluster's own workloads lack: `why` explains them, and they compete for quota.
 */
#ifndef KUBE_CONTROLLERS_MISSING_PODS_H
#define KUBE_CONTROLLERS_MISSING_PODS_H

#include "kube/controllers/ownership.h"
#include "kube/controllers/reconcile.h"

/* Adds a change for the workload that `kube->explained` names, if it is short of pods. With no
 * name, adds one for each workload that could not create them. */
void missing_pods_add_changes(struct kube *kube, const struct owner_index *owners,
                              struct workload_change_list *out);

/* The key of a ReplicaSet that lacks pods, and that could take the quota which a new pod has been
 * charged for; or NULL. */
const char *missing_pods_quota_competitor(struct kube *kube, const struct pod *pod);

#endif
