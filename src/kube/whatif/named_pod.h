/* Finds the pod that the user means by the name of a pod, a workload or a custom object. */
#ifndef KUBE_WHATIF_NAMED_POD_H
#define KUBE_WHATIF_NAMED_POD_H

#include "kube/controllers/reconcile.h"

struct named_pod {
    struct pod *pod;
    const struct workload_change *change; /* the change that would create the pod, or NULL */
    bool stands_for_workload;             /* the name was not the pod's own */
};

/* Of a workload's pods, it prefers one that cannot run. For a new pod, it also does what the change
 * would do first: it unbinds the pods that would stop, and charges quotas for the earlier pods.
 * `namespace` may be NULL. */
stow_status named_pod_find(struct kube *kube, const struct workload_change_list *changes,
                           const char *name, const char *namespace, struct named_pod *out,
                           stow_error *err);

#endif
