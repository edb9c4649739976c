/* Decides which answers are in doubt because a dumped object has a value that we do not know, such
 * as an operator or a policy of a later Kubernetes.
 *
 * Readers take such a value for the one that allows the least wherever they can, so that a yes
 * stands and the live scheduler can go on. A kind that has no rule here puts every answer in doubt.
 */
#ifndef KUBE_WHATIF_UNKNOWN_VALUES_H
#define KUBE_WHATIF_UNKNOWN_VALUES_H

#include "kube/objects/kube.h"

/* Notes a doubt about the first such object that could change whether the pod fits, which is what
 * `fits` says. Returns whether there is one. */
bool unknown_values_note(struct kube *kube, const struct pod *pod, bool fits);
/* Does the same for the disruption budgets that the pod's eviction depends on. */
bool unknown_values_note_eviction(struct kube *kube, const struct pod *pod);

#endif
