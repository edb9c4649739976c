/* Finds the dump's objects whose pods an operator changes because of the proposal, although the
 * proposal does not hold them. */
#ifndef KUBE_OPERATORS_DEPENDENTS_H
#define KUBE_OPERATORS_DEPENDENTS_H

#include "kube/operators/custom_objects.h"

/* Lists the dumped custom objects that take their template from a Deployment which the proposal
 * changes, or that a proposed autoscaler scales. Notes a doubt where only a ReplicaSet suggests
 * that there is one of the first sort. */
void dependents_find_affected(struct custom_objects *all, struct custom_list *out);
/* Proposes each dumped workload, as it is, that an operator's new autoscaler would scale up.
 * `proposed` maps keys to the proposal's workloads, and gains these. */
void dependents_propose_scale_targets(struct kube *kube, struct map *proposed);

#endif
