/* The doubts about a pod with shared cards that depend on where it went, or on why it did not. */
#ifndef KUBE_WHATIF_CARD_DOUBTS_H
#define KUBE_WHATIF_CARD_DOUBTS_H

#include "kube/whatif/device_doubts.h"

struct device_doubt card_doubt_of(struct kube *kube, const struct pod *pod, bool fits);
/* Returns the doubt, unless `reason` is NULL or --assume accepts it, which is then noted. */
struct device_doubt doubt_unless(struct kube *kube, enum assumption assumption, const char *reason);

#endif
