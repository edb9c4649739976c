/* Tracks which objects of a release exist at each step of its deployment, and finds the pods that
 * need one that does not. The state is a map from an object's id to its enum presence. */
#ifndef KUBE_TRANSLATE_PRESENCE_H
#define KUBE_TRANSLATE_PRESENCE_H

#include "kube/translate/hook_order.h"
#include "kube/translate/hooks.h"

enum presence {
    NOT_CREATED = 1,
    MAY_BE_LEFT, /* the dump does not show whether the last version of the release has it */
    PRESENT,
    DELETED_BY_POLICY,
    DROPPED, /* see dropped.h */
    MAY_BE_DROPPED,
};

/* Returns whether an item's object exists before anything is deployed. */
enum presence presence_at_start(struct kube *kube, const struct releases *releases,
                                const struct deploy_item *item);
/* Sets `refusal` and `start_error` if a step's pods need an object that does not exist then, and
 * notes a doubt if it may not. */
void presence_check_needs(struct kube *kube, struct map *presence, const struct deploy_step *step,
                          struct hook_timing *out);

#endif
