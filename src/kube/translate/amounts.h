/* Converts Kubernetes quantities to the engine's amounts. */
#ifndef KUBE_TRANSLATE_AMOUNTS_H
#define KUBE_TRANSLATE_AMOUNTS_H

#include "kube/objects/kube.h"

/* Resource lists in the engine's units, without the names that the scheduler does not track. */
struct amount_list {
    struct amount *at;
    size_t count, capacity;
};
stow_status translate_amount(struct kube *kube, const char *name, millis value,
                             struct amount_list *list);
/* For a limit or a minimum. What is too large is capped. */
const struct amount *translate_bounds(struct kube *kube, quantities bounds);

/* Returns whether `name` is a new resource that the engine has no column left for. */
bool resource_is_one_too_many(const struct cluster *cluster, const char *name);

#endif
