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

/* Returns the first item of a list whose field `key` equals `wanted`, or NULL. */
const struct doc *field_find_item(struct reader *r, const struct doc *parent, const char *list,
                                  const char *key, const char *wanted);

/* Returns the reader's `unknown_value`, and clears it. */
static inline const char *field_take_unknown(struct reader *r)
{
    const char *unknown = r->unknown_value;
    r->unknown_value = NULL;
    return unknown;
}

/* Stands for an expression of a label selector that has an unknown operator. All labels meet it. */
static inline const struct requirement *unknown_requirement(struct atoms *atoms)
{
    return require_test(atoms, atom_private(atoms, "unknown"), TEST_NOT_ANY, NULL, NULL);
}

/* Does what field_choice() does, but returns -1 for a word that the reader has let pass. */
int field_known_choice(struct reader *r, const struct doc *parent, const char *key,
                       const char *words, int fallback);

/* If the reader is strict, notes in `r->unknown_field` the first key of `map` that is not among the
 * words of `known`. An unknown field causes a doubt, not a failure. */
void field_expect_only(struct reader *r, const struct doc *map, const char *known);
/* Notes `entry` as unknown in the same way, and suggests the word of `known` that it resembles. */
void field_note_unknown(struct reader *r, const struct doc *entry, const char *known);

#endif
