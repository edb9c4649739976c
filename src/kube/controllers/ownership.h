/* Which of the dump's pods belong to a proposed workload, and which already run its template. */
#ifndef KUBE_CONTROLLERS_OWNERSHIP_H
#define KUBE_CONTROLLERS_OWNERSHIP_H

#include "kube/objects/kube.h"

/* The live pods under each controller's key. */
struct owner_index {
    struct map by_owner; /* key -> struct pod_list */
};

struct owner_index owner_index_make(struct kube *kube);
void owner_index_free(struct owner_index *owners);

/* Appends the workload's pods to `out`, in the order in which its controller would delete them. */
void owner_index_list_pods(struct kube *kube, const struct owner_index *owners,
                           const struct workload *workload, struct pod_list *out);

/* Whether one of its pods came from the proposed template, whose admitted spec is given. */
bool pod_has_current_template(struct kube *kube, const struct workload *workload,
                              const struct pod_spec *admitted, const struct pod *pod);

/* Whether a pod could have been made from this spec and these labels, as far as scheduling sees. */
bool pod_looks_like(struct kube *kube, const struct pod *pod, const struct pod_spec *spec,
                    label_list labels);

/* The controller at the top: a ReplicaSet's Deployment, a Job's CronJob. NULL if it has none. */
const char *pod_top_owner(struct kube *kube, const struct pod *pod, enum kind *kind);

/* The name under which a pod is folded with its replicas. */
const char *pod_workload_key(struct kube *kube, const struct pod *pod);

#endif
