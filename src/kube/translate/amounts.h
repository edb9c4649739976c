/* Converts Kubernetes quantities to the engine's amounts. */
#ifndef KUBE_TRANSLATE_AMOUNTS_H
#define KUBE_TRANSLATE_AMOUNTS_H

#include "kube/objects/kube.h"

/* A resource list in the engine's units, while it is being built. */
struct amount_list {
    struct amount *at;
    size_t count, capacity;
};
/* Appends a quantity to the list, rounded up. Fails if it overflows, or there are too many
 * resources. */
stow_status translate_amount(struct kube *kube, const char *name, millis value,
                             struct amount_list *list);
/* Translates a limit or a minimum, such as a queue's. Untracked resources are left out, and values
 * that are too large are capped. */
const struct amount *translate_bounds(struct kube *kube, quantities bounds);

/* Returns whether `name` has no column in the engine, and too many columns are in use for a pod or
 * a queue to add one. */
bool resource_gets_no_column(const struct cluster *cluster, const char *name);

#endif
