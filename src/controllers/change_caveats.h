/* As kube/caveats.h, for what a controller would do. */
#ifndef CONTROLLERS_CHANGE_CAVEATS_H
#define CONTROLLERS_CHANGE_CAVEATS_H

#include "controllers/reconcile.h"

/* `existing` may be NULL. */
void caveats_of_change(struct kube *kube, const struct workload *workload,
                       const struct workload *existing, const struct change *change);

#endif
