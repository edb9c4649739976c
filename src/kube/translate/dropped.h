/* Finds the objects that an upgrade drops: the dump shows that they belong to a Helm release of the
 * proposal, and the proposal no longer has them. Helm deletes them after it has applied the rest,
 * and before the later hooks. If the proposal may be only a part of its release, they stay, and
 * what depends on them is in doubt. */
#ifndef KUBE_TRANSLATE_DROPPED_H
#define KUBE_TRANSLATE_DROPPED_H

#include "kube/objects/kube.h"

/* Fills in `dropped` and `is_whole` of the proposal. Call it before anything is applied. */
void dropped_find(struct kube *kube);
/* Deletes the objects that the hooks need not see. hooks.h deals with those that they do, and a
 * disruption budget stays in the store, for the answers without the proposal. */
void dropped_apply(struct kube *kube);
/* Sets whether the quotas that Helm deletes are gone yet, and returns whether there are any. They
 * stay in the store, since they still refuse the objects that Helm itself creates before then. */
bool dropped_set_quotas_deleted(struct kube *kube, bool are_deleted);

/* Returns the object from the store, or NULL for a Secret. */
struct object *dropped_get(struct kube *kube, const struct dropped_object *dropped);
/* Returns whether Helm deletes the object. */
bool dropped_is_deleted(const struct kube *kube, const struct object *object);
/* Notes that the answer depends on whether Helm deletes the object with this id. */
void dropped_note_doubt(struct kube *kube, const char *id);
/* Does so for each disruption budget that may be deleted. */
void dropped_doubt_budgets(struct kube *kube);

#endif
