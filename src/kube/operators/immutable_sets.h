/* Finds updates that an operator refuses because they add, remove or change a workload whose entry
 * is `immutable`. */
#ifndef KUBE_OPERATORS_IMMUTABLE_SETS_H
#define KUBE_OPERATORS_IMMUTABLE_SETS_H

#include "kube/operators/creations.h"

/* Sets `is_refused_update` in one of the sets if so. `before` is what the dump's version of the
 * object creates, or NULL. Call it before running_sets_compare(), which replaces templates. */
void immutable_sets_check(struct kube *kube, const struct creations *made,
                          const struct creations *before);

#endif
