/* Kubernetes quantities, exactly, and resource lists made of them. */
#ifndef KUBE_OBJECTS_QUANTITY_H
#define KUBE_OBJECTS_QUANTITY_H

#include "base/util/text.h"

/* Thousandths, the precision at which the API server stores a resource. Wide enough that no sum
 * of real amounts overflows it. */
__extension__ typedef __int128 millis __attribute__((aligned(8)));

/* An entry of a resource list. Lists are sorted by name. */
struct quantity {
    const char *name;
    int64_t units, thousandths;
};
ATOM_LAYOUT(struct quantity, LINKS(name), NUMBERS(units, thousandths));

typedef LIST(struct quantity) quantities;

/* Rounds up. STOW_EINVAL if it is malformed, STOW_ERANGE if it is negative or beyond 2^63. */
stow_status quantity_parse(const char *text, millis *out);

static inline millis quantity_millis(const struct quantity *quantity)
{
    return quantity ? (millis)quantity->units * 1000 + quantity->thousandths : 0;
}

/* Values beyond 2^63 - 1 units are capped there. */
const struct quantity *quantity_make(struct atoms *atoms, const char *name, millis value);
const struct quantity *quantities_find(quantities list, const char *name);

enum merge_mode {
    KEEP_FIRST, /* the second only fills gaps */
    KEEP_GREATER,
    ADD_UP,
};

quantities quantities_merge(struct atoms *atoms, quantities first, quantities second,
                            enum merge_mode how);

/* Returns whether the scheduler accounts for a resource of this name in requests. */
bool resource_is_tracked(const char *name);

/* The engine's amount: millicores for CPU, otherwise whole units, rounded up. */
millis quantity_in_engine_units(const char *name, millis value);

static inline millis amount_in_millis(const char *name, int64_t amount)
{
    return (millis)amount * (text_is(name, "cpu") ? 1 : 1000);
}

/* As people write it: "2.5", "250m", "1.5Gi". `amount` is in the engine's units. */
struct amount_text {
    char text[32];
};
struct amount_text amount_format(const char *resource, millis amount);
/* As the API server prints it, for its messages: exact. */
struct amount_text quantity_format(const char *resource, millis value);

#endif
