/* Puts pods into the engine as tasks, and maps between pods and tasks. */
#ifndef KUBE_TRANSLATE_TASKS_H
#define KUBE_TRANSLATE_TASKS_H

#include "kube/objects/lookups.h"
#include "kube/translate/translate.h"

/* What is known about the pods and nodes in the engine. It is reached as `kube->build`. */
struct build_state {
    struct pod_list pod_of_task; /* indexed by task id; see kube_pod_of_task() */
    struct pod_list pending;     /* the dump's pods that have no node; see kube_pending_pods() */
    struct pod_list finished_with_finalizers; /* finished pods that a drain would wait for */
    bool has_unreachable_node;
    bool has_untainted_unreachable_node; /* one that no taint keeps pods off yet */
};

/* Adds a pod as a pending task, and sets `pod->engine`. */
stow_status kube_add_pod(struct kube *kube, struct pod *pod, stow_error *err);
/* These are the three steps of kube_add_pod(), for callers that must act between them. */
stow_status kube_translate_pod(struct kube *kube, struct pod *pod, stow_error *err);
struct task_def kube_task_def(struct kube *kube, const struct pod *pod);
void kube_add_task(struct kube *kube, struct pod *pod, const struct task_def *def);
/* Removes the pod's task, if it has one. */
void kube_remove_pod(struct kube *kube, struct pod *pod);

/* Returns how far an answer about a translated pod can be trusted, and sets `*reason` to why. */
enum doubt pod_doubt(struct kube *kube, const struct pod *pod, const char **reason);
/* Returns whether scheduling gates, or Kueue, hold a translated pod back. */
bool pod_is_gated(const struct pod *pod);

/* Returns NULL if the task is a placeholder for a gang's missing member. */
static inline struct pod *kube_pod_of_task(const struct kube *kube, task_id task)
{
    return task_at(kube->cluster, task)->traits & TRAIT_PLACEHOLDER
               ? NULL
               : kube->build->pod_of_task.at[task];
}

/* Returns the pod's node in the engine, or NO_NODE if the pod is pending or is not in the
 * engine. */
static inline node_id pod_node_id(const struct kube *kube, const struct pod *pod)
{
    return pod->engine.task == NO_TASK ? NO_NODE : task_at(kube->cluster, pod->engine.task)->node;
}

#endif
