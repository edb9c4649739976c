/* Says which of an operator's pods can serve in place of each other. Availability is judged for
 * each such role. One role may span several controllers, as Kafka's brokers do, and one controller
 * may have several roles, as a RayCluster does. */
#ifndef KUBE_WHATIF_ROLES_H
#define KUBE_WHATIF_ROLES_H

#include "kube/whatif/simulation.h"

/* Fills in `judged` and `role_label` from one of the controller's pods. `has_operator` says whether
 * a custom object is behind the pod. */
void roles_describe_owner(struct kube *kube, const struct pod *pod, bool has_operator,
                          struct pod_owner *owner);
/* Returns the workload and role under which the pod's availability is judged. */
const struct workload_id *roles_workload_of(struct kube *kube, const struct pod_owner *owner,
                                            const struct pod *pod);

#endif
