/* All. */
#ifndef KUBE_CONTROLLERS_RECONCILE_ALL_H
#define KUBE_CONTROLLERS_RECONCILE_ALL_H

#include "kube/controllers/reconcile.h"

/* One change for each of `kube->proposals`, after proposals_apply(). With `kube->explained`, also
 * one for each workload of the cluster that lacks pods which it cannot create. */
stow_status reconcile_all(struct kube *kube, struct workload_change_list *out, stow_error *err);
void change_list_free(struct workload_change_list *changes);

#endif
