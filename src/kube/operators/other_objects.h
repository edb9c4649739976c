/* Works out the most Services, Secrets and the like that an operator adds for a custom object. A
 * row only counts these objects, because they matter to nothing but quotas. */
#ifndef KUBE_OPERATORS_OTHER_OBJECTS_H
#define KUBE_OPERATORS_OTHER_OBJECTS_H

#include "kube/operators/creations.h"

/* Sets `uncounted_objects` and `optional_objects` in the first of the sets. Call it after
 * running_sets_compare(). `old` is the dump's version of the object, and `before` is what that
 * creates. Both may be NULL. */
void other_objects_estimate(struct kube *kube, const struct custom_object *object,
                            const struct custom_object *old, const struct creations *made,
                            const struct creations *before);

#endif
