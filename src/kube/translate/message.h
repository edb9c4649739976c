/* Explains why a pod is not placed, in kube-scheduler's words. Every string returned is an atom. */
#ifndef KUBE_TRANSLATE_MESSAGE_H
#define KUBE_TRANSLATE_MESSAGE_H

#include "kube/translate/build.h"
#include "sched/engine/task_class.h"

/* A hold on this many pod slots reserves a whole node. */
#define EVERY_POD_SLOT UINT32_MAX

/* Explains a pending pod that fits nowhere. With `preemption_found_a_node`, the part about
 * preemption is left out. */
struct refusal message_unschedulable(struct kube *kube, const struct pod *pod,
                                     bool preemption_found_a_node);
/* These two examine a text that includes a message of message_unschedulable(). They return whether
 * a plugin failed, and whether stowplan could not judge the devices of some node. */
bool message_has_plugin_error(const char *message);
bool message_has_undecided_node(const char *message);
/* Explains a pod that admission refuses, or that its controller does not create. */
struct refusal message_not_created(struct kube *kube, const char *why);
/* Explains a pod that is bound, but that its kubelet cannot start. */
struct refusal message_not_started(struct kube *kube, const char *why);
const char *message_gated(struct kube *kube, const struct pod *pod);

/* Returns every reason for which the node rejects the task class, with taints named; or NULL if it
 * fits. */
LIST(char) message_reasons(struct kube *kube, const struct task_class *class, node_id node);

#endif
