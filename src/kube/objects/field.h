/* Fields of the types that only Kubernetes has. */
#ifndef KUBE_OBJECTS_FIELD_H
#define KUBE_OBJECTS_FIELD_H

#include "base/parse/field.h"
#include "kube/objects/kube.h"

static inline struct kube *kube_of(const struct reader *r)
{
    return r->target;
}

millis value_quantity(struct reader *r, const struct doc *value);
quantities field_quantities(struct reader *r, const struct doc *parent, const char *key);
/* Whole bytes, rounded up; 0 if absent. */
int64_t field_bytes(struct reader *r, const struct doc *parent, const char *key);

/* In strict reading, notes the first key of `map` that is not among `known`. */
void field_expect_only(struct reader *r, const struct doc *map, const char *known);
/* The same for one entry, whose key may be a slip for one of `known`. */
void field_note_unknown(struct reader *r, const struct doc *entry, const char *known);

#endif
