/* Works out the changes that all the proposed pods and workloads make. */
#ifndef KUBE_CONTROLLERS_RECONCILE_ALL_H
#define KUBE_CONTROLLERS_RECONCILE_ALL_H

#include "kube/controllers/reconcile.h"

/* Appends one change for each proposal. Call it after proposals_apply(). For `why`, it also appends
 * a change for the dump's workloads that lack pods; see missing_pods.h. */
stow_status reconcile_all(struct kube *kube, struct workload_change_list *out, stow_error *err);
void change_list_free(struct workload_change_list *changes);

#endif
