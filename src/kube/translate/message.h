/* The engine's verdicts in kube-scheduler's words. Every result is an atom. */
#ifndef KUBE_TRANSLATE_MESSAGE_H
#define KUBE_TRANSLATE_MESSAGE_H

#include "kube/translate/build.h"
#include "sched/engine/task_class.h"

/* For a pending pod that fits nowhere. With `can_preempt`, the message has no part on preemption.
 */
struct refusal message_unschedulable(struct kube *kube, const struct pod *pod, bool can_preempt);
/* For a pod that admission, or its controller, holds back. */
struct refusal message_not_created(struct kube *kube, const char *why);
/* For one that is bound, and that its kubelet cannot start. */
struct refusal message_not_started(struct kube *kube, const char *why);
const char *message_gated(struct kube *kube, const struct pod *pod);

/* Every reason that the node refuses the shape for, with taints named; NULL if it fits. */
LIST(char) message_reasons(struct kube *kube, const struct task_class *class, node_id node);

#endif
