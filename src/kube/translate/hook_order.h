/* Decides which items of a proposal are deployed, and in which order. */
#ifndef KUBE_TRANSLATE_HOOK_ORDER_H
#define KUBE_TRANSLATE_HOOK_ORDER_H

#include "kube/translate/releases.h"

/* One creation of an item's object. A hook may run both before and after the release. */
struct deploy_step {
    const struct deploy_item *item;
    size_t position;       /* in the input */
    enum hook_event event; /* 0 in the release */
    size_t phase;
    /* The last phase of the hooks that run on the same side of the release. Helm deletes hooks only
     * after it. */
    size_t last_phase_of_side;
};

struct deploy_order {
    VEC(struct deploy_step) steps;
    size_t release_phase, phase_count;
    struct releases releases;
};

struct deploy_order deploy_order_make(struct kube *kube);
void deploy_order_free(struct deploy_order *order);

/* Returns the name of an event, as its tool spells it. */
const char *hook_event_name(enum hook_event event);

#endif
