/* Trims a custom object for a snapshot. Any of its fields may be secret, so only those that its row
 * names are kept. They say how it treats its pods, and not which pods it makes. */
#ifndef KUBE_OPERATORS_SAVED_FIELDS_H
#define KUBE_OPERATORS_SAVED_FIELDS_H

#include "kube/operators/rows.h"

/* Returns a trimmed copy, which shares memory with `object`. The row must have `saved`. */
const struct doc *saved_fields_trim(struct arena *arena, const struct row *row,
                                    const struct doc *object);
/* Returns whether the object is such a copy. */
bool saved_fields_is_trimmed(const struct doc *object);

#endif
