/* Finds the dump's objects that a proposed autoscaler scales. */
#ifndef KUBE_OPERATORS_SCALE_TARGETS_H
#define KUBE_OPERATORS_SCALE_TARGETS_H

#include "kube/operators/custom_objects.h"

/* Appends the custom objects among them. */
void scale_targets_find_custom(struct custom_objects *all, struct custom_list *out);
/* Proposes each dumped workload, as it is, that an operator's new autoscaler would scale up.
 * `proposed` maps keys to the proposal's workloads, and gains these. */
void scale_targets_propose_built_in(struct kube *kube, struct map *proposed);

#endif
