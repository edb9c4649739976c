/* What the controllers of Volcano's Job and of the LeaderWorkerSet make: pods, and their PodGroups.
 */
#ifndef KUBE_CONTROLLERS_ENSEMBLE_H
#define KUBE_CONTROLLERS_ENSEMBLE_H

#include "kube/controllers/reconcile.h"

#define SET_LABEL(name) "leaderworkerset.sigs.k8s.io/" name

/* In pods; it does not overflow. */
int64_t ensemble_size(const struct ensemble *ensemble);
/* Puts the PodGroups in the store. */
void ensemble_reconcile(struct kube *kube, const struct ensemble *ensemble, struct change *change);

#endif
