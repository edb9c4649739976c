/* Says which of a pod's requests or constraints a node's devices cannot meet, and who holds them.
 * Shared GPUs have their own words, in card_messages.h. */
#ifndef KUBE_TRANSLATE_DEVICE_SHORTAGE_H
#define KUBE_TRANSLATE_DEVICE_SHORTAGE_H

#include "kube/objects/kube.h"
#include "sched/engine/task_class.h"
#include "whatif/answer/view.h"

/* Who holds the devices, and the named claims. */
struct device_holders {
    struct map by_device, by_claim; /* the values are lists of names */
};

struct device_holders device_holders_find(struct kube *kube);
void device_holders_free(struct device_holders *holders);

/* Returns what the pod lacks on the node. Its `text` is NULL if the claims are not what rejects the
 * node. `holders` may be NULL. */
struct device_shortage device_shortage_on(struct kube *kube, const struct pod *pod,
                                          const struct task_class *class, node_id node,
                                          const struct device_holders *holders);
/* Returns a hint about the node that comes nearest, among those that pass every filter before the
 * one for devices, or NULL. */
const char *device_shortage_hint(struct kube *kube, const struct pod *pod,
                                 const struct task_class *class, const struct filter *filter);

#endif
