/* The entries limits.nvidia.com/gpumem and limits.nvidia.com/gpucores of a ResourceQuota. The API
 * server ignores them, and HAMi's scheduler enforces them as it assigns cards. */
#ifndef KUBE_TRANSLATE_CARD_QUOTA_H
#define KUBE_TRANSLATE_CARD_QUOTA_H

#include "kube/objects/cards.h"

/* Returns which quota a translated pod's cards exceed, together with those of the other placed pods
 * of its namespace, or NULL. A pod that has no node is taken to need the least charge. */
const char *card_quota_exceeded(struct kube *kube, const struct pod *pod);

#endif
