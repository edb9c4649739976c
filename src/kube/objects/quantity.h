/* Kubernetes quantities, held exactly, and resource lists of them. */
#ifndef KUBE_OBJECTS_QUANTITY_H
#define KUBE_OBJECTS_QUANTITY_H

#include "base/util/text.h"

/* A number of thousandths, which is the precision at which the API server stores a resource. The
 * type is wide enough that no sum of real amounts overflows it. */
__extension__ typedef __int128 millis __attribute__((aligned(8)));

/* An entry of a resource list, and an atom. Lists are sorted by name. */
struct quantity {
    const char *name;
    int64_t units, thousandths;
};
ATOM_LAYOUT(struct quantity, LINKS(name), NUMBERS(units, thousandths));

typedef LIST(struct quantity) quantities;

/* Parses a quantity, rounding up. Returns STOW_EINVAL if it is malformed, and STOW_ERANGE if it is
 * negative or beyond 2^63. */
stow_status quantity_parse(const char *text, millis *out);

/* Returns 0 for NULL. */
static inline millis quantity_millis(const struct quantity *quantity)
{
    return quantity ? (millis)quantity->units * 1000 + quantity->thousandths : 0;
}

/* Returns an atom. Values beyond 2^63 - 1 units are capped at that number. */
const struct quantity *quantity_make(struct atoms *atoms, const char *name, millis value);
/* Returns NULL if the list lacks `name`, which must be an atom. */
const struct quantity *quantities_find(quantities list, const char *name);

/* What quantities_merge() does with a resource that both lists have. */
enum merge_mode {
    KEEP_FIRST, /* the second list only fills gaps */
    KEEP_GREATER,
    ADD_UP,
};

quantities quantities_merge(struct atoms *atoms, quantities first, quantities second,
                            enum merge_mode how);

/* Returns whether the scheduler accounts for a resource of this name in requests. */
bool resource_is_tracked(const char *name);

/* Converts to the engine's units: millicores for CPU, and otherwise whole units, rounded up. */
millis quantity_in_engine_units(const char *name, millis value);

/* Converts from the engine's units. */
static inline millis amount_in_millis(const char *name, int64_t amount)
{
    return (millis)amount * (text_is(name, "cpu") ? 1 : 1000);
}

/* A formatted amount, returned by value. */
struct amount_text {
    char text[32];
};
/* Formats an amount in the engine's units as people write it, rounded: "2.5", "250m", "1.5Gi". */
struct amount_text amount_format(const char *resource, millis amount);
/* Formats a quantity exactly, as the API server does in its messages. */
struct amount_text quantity_format(const char *resource, millis value);

#endif
