/* Chooses the primary among the instances of a CloudNativePG database. Its row labels every new pod
 * as a replica, but the operator's budgets count the primary apart from the replicas. */
#ifndef KUBE_CONTROLLERS_PRIMARY_INSTANCE_H
#define KUBE_CONTROLLERS_PRIMARY_INSTANCE_H

#include "kube/controllers/reconcile.h"

/* Labels one new pod as the primary, unless the primary is kept. That is the pod which replaces the
 * primary, or else the first. Other workloads are left alone. */
void primary_instance_choose(struct kube *kube, struct workload_change *change);

#endif
