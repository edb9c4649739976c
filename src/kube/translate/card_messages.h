/* Says why a pod gets no shared cards. Each function returns NULL unless the filter is the one for
 * devices, and the spec has a claim for cards. */
#ifndef KUBE_TRANSLATE_CARD_MESSAGES_H
#define KUBE_TRANSLATE_CARD_MESSAGES_H

#include "kube/translate/card_pools.h"

/* Returns a reason that holds for every node that the filter rejects. */
const char *card_refusal_summary(struct kube *kube, const struct spec *spec,
                                 const struct filter *filter);
/* Returns what is short on which cards of a node that the filter rejects. */
const char *card_refusal_on(struct kube *kube, const struct spec *spec, const struct filter *filter,
                            node_id node);

#endif
