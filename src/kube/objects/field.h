/* Reads the types of field that only Kubernetes has, on top of base/parse/field.h. It also notes
 * fields that Kubernetes does not know. */
#ifndef KUBE_OBJECTS_FIELD_H
#define KUBE_OBJECTS_FIELD_H

#include "base/parse/field.h"
#include "kube/objects/kube.h"

/* Returns the cluster that the reader is reading into. */
static inline struct kube *kube_of(const struct reader *r)
{
    return r->target;
}

/* Returns 0 if the value is absent or null, and fails the reader if it is not a valid quantity. */
millis value_quantity(struct reader *r, const struct doc *value);
/* Reads a ResourceList, such as `requests`. */
quantities field_quantities(struct reader *r, const struct doc *parent, const char *key);
/* Reads a quantity in whole bytes, rounded up. Returns 0 if it is absent. */
int64_t field_bytes(struct reader *r, const struct doc *parent, const char *key);

/* If the reader is strict, notes in `r->unknown_field` the first key of `map` that is not among the
 * words of `known`. An unknown field causes a doubt, not a failure. */
void field_expect_only(struct reader *r, const struct doc *map, const char *known);
/* Notes `entry` as unknown in the same way, and suggests the word of `known` that it resembles. */
void field_note_unknown(struct reader *r, const struct doc *entry, const char *known);

#endif
