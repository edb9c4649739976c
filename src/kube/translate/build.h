/* Puts a cluster's objects into the engine. */
#ifndef KUBE_TRANSLATE_BUILD_H
#define KUBE_TRANSLATE_BUILD_H

#include "kube/translate/translate.h"

/* Call once, when everything is loaded: adds the nodes and the bound pods. */
stow_status kube_build(struct kube *kube, stow_error *err);

/* Of the newest kubelet; 0 if none has reported. */
int kube_newest_kubelet_minor(struct kube *kube);

/* The dump's pods that wait for a node, oldest first and then by name. */
const struct pod_list *kube_pending_pods(struct kube *kube);

/* Adds a pod as a pending task, and sets its `task` and `translation`. */
stow_status kube_add_pod(struct kube *kube, struct pod *pod, stow_error *err);
/* Its three steps. */
stow_status kube_translate_pod(struct kube *kube, struct pod *pod, stow_error *err);
struct task_def kube_task_def(struct kube *kube, const struct pod *pod);
void kube_add_task(struct kube *kube, struct pod *pod, const struct task_def *def);
/* Removes its task, if it has one. */
void kube_remove_pod(struct kube *kube, struct pod *pod);

/* Adds or replaces a node. One that is unreadable has no room. */
stow_status kube_put_node(struct kube *kube, const struct kube_node *node, stow_error *err);

/* How far an answer about a pod in the engine can be trusted, and why. */
enum doubt pod_doubt(struct kube *kube, const struct pod *pod, const char **reason);
/* The pod's direct controller, if the input has it; or NULL. */
const struct workload *pod_controller(const struct kube *kube, const struct pod *pod);
/* Whether the pod's loss ends its Job, which then does not replace it. */
bool pod_loss_fails_job(const struct kube *kube, const struct pod *pod);
bool pod_is_gated(const struct pod *pod);
bool pod_is_on_unreachable_node(const struct kube *kube, const struct pod *pod);
/* Why a dumped pod would stay Terminating once it is deleted, or NULL. */
const char *pod_why_stuck_terminating(struct kube *kube, const struct pod *pod);

/* NULL for a stand-in. */
static inline struct pod *kube_pod_of_task(const struct kube *kube, task_id task)
{
    return task_at(kube->cluster, task)->traits & TRAIT_PLACEHOLDER ? NULL
                                                                    : kube->pod_of_task.at[task];
}

static inline const char *kube_node_name(const struct kube *kube, node_id node)
{
    return node == NO_NODE ? NULL : kube->cluster->nodes[node].def->name;
}

/* Where the pod is in the engine now; NO_NODE if it is pending, or not there. */
static inline node_id pod_node_id(const struct kube *kube, const struct pod *pod)
{
    return pod->task == NO_TASK ? NO_NODE : task_at(kube->cluster, pod->task)->node;
}

#endif
