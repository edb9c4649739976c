/* Finds which of the dump's pods belong to a workload, and which of them already run its proposed
 * template. */
#ifndef KUBE_CONTROLLERS_OWNERSHIP_H
#define KUBE_CONTROLLERS_OWNERSHIP_H

#include "kube/objects/kube.h"

/* The live pods of each controller, listed under both their direct owner and their top owner. */
struct owner_index {
    struct map by_owner; /* the owner's key -> struct pod_list */
};

/* Indexes the pods of the namespaces that have a proposal, or of all namespaces for `why`. */
struct owner_index owner_index_make(struct kube *kube);
void owner_index_free(struct owner_index *owners);

/* Appends the workload's pods to `out`, in the order in which its controller would delete them. */
void owner_index_list_pods(struct kube *kube, const struct owner_index *owners,
                           const struct workload *workload, struct pod_list *out);

/* Returns whether a pod of the workload was made from the proposed template. `admitted` is that
 * template's spec after admission. */
bool pod_has_current_template(struct kube *kube, const struct workload *workload,
                              const struct pod_spec *admitted, const struct pod *pod);

/* Returns whether a pod could have been made from this spec and these labels, judging only by its
 * images and the fields that affect scheduling. */
bool pod_looks_like(struct kube *kube, const struct pod *pod, const struct pod_spec *spec,
                    label_list labels);

/* Returns the key of the pod's outermost controller, such as its ReplicaSet's Deployment or its
 * Job's CronJob, and sets `*kind`. Returns NULL if the pod has no controller. */
const char *pod_top_owner(struct kube *kube, const struct pod *pod, enum kind *kind);

/* Returns the name under which output groups a pod with its replicas. */
const char *pod_workload_key(struct kube *kube, const struct pod *pod);

/* Returns the pod, or the workload above it, whose owner is a custom object. Returns NULL if no
 * custom object is behind the pod. */
const struct object *pod_link_to_operator(const struct kube *kube, const struct pod *pod);

#endif
