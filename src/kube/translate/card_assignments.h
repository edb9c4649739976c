/* Converts between the annotations that say which cards a bound pod has, and the engine's grant.
 * Only a pod that is really bound is read, so a copy or a replacement never keeps its cards. */
#ifndef KUBE_TRANSLATE_CARD_ASSIGNMENTS_H
#define KUBE_TRANSLATE_CARD_ASSIGNMENTS_H

#include "kube/translate/card_pools.h"

/* Returns `grants`, and after them that of the cards which a translated pod has on its node. A pod
 * whose cards cannot be read takes every card of the node whole. */
LIST(struct grant) card_assignment_join(struct kube *kube, const struct pod *pod, node_id node,
                                        LIST(struct grant) grants);
/* Returns the grant of a task's cards, or NULL if it has none. */
const struct grant *card_grant_of(struct cluster *cluster, task_id task);
/* Returns a pod on the node whose cards cannot be read, or NULL. */
const struct pod *card_assignment_unreadable_on(struct kube *kube, node_id node);
/* Returns the text that tells the node agent of a placed pod's cards. */
const char *card_assignment_text(struct kube *kube, const struct pod *pod);

#endif
