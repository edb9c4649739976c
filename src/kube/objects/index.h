/* The indexes of a `struct kube`, in which translations look things up: Services and budgets by
 * their selectors, volumes by their claims, attachments by their nodes and volumes. */
#ifndef KUBE_OBJECTS_INDEX_H
#define KUBE_OBJECTS_INDEX_H

#include "kube/objects/kube.h"

/* From the whole store. Forgets every memo too. */
void index_rebuild(struct kube *kube);
/* For an object that enters the store, and one that is about to leave it. */
void index_add(struct kube *kube, struct object *object);
void index_remove(struct kube *kube, const struct object *object);
void index_forget_memos(struct kube *kube);

#endif
