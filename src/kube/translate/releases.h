/* Finds out from the dump whether each release in a proposal is new or exists already. */
#ifndef KUBE_TRANSLATE_RELEASES_H
#define KUBE_TRANSLATE_RELEASES_H

#include "kube/objects/deploy_items.h"

enum release_state {
    RELEASE_MAY_EXIST,
    RELEASE_IS_NEW,
    RELEASE_EXISTS,
};

struct releases {
    struct map states;             /* a release's name -> enum release_state */
    enum release_state unlabelled; /* for an item that may belong to any of the releases */
};

struct releases releases_find(struct kube *kube);
enum release_state release_state_of(const struct releases *releases,
                                    const struct deploy_item *item);
void releases_free(struct releases *releases);

/* Returns whether the dump has the item's object. */
bool deploy_item_is_in_dump(struct kube *kube, const struct deploy_item *item);

#endif
