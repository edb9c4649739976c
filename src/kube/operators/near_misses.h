/* Finds the fields of a custom object that look like misspellings of what its row reads. A row
 * takes an absent field to have its default, so such a field would silently give other pods. */
#ifndef KUBE_OPERATORS_NEAR_MISSES_H
#define KUBE_OPERATORS_NEAR_MISSES_H

#include "kube/operators/schemas.h"

/* A zeroed struct is ready for use. */
struct near_misses {
    VEC(struct stray_field) suspects;
    /* Sets of the addresses of keys, which copies of a field share. */
    struct map read, suspected;
};

/* Records that a formula looked for a key in a map. The key need not end with a NUL. */
void near_misses_note_lookup(struct near_misses *misses, struct atoms *atoms, const struct doc *map,
                             const char *key, size_t length);
/* Returns the first field that is close to an absent one, and that was not read itself. */
struct stray_field near_misses_first(const struct near_misses *misses);
void near_misses_free(struct near_misses *misses);

#endif
