/* Sets of resources. A bundle is an atom: a list of portions in one order, none of them empty.
 * When memory runs out a call sets the atoms' `failed`, and its result means nothing. */
#ifndef LIB_MESOS_BUNDLE_H
#define LIB_MESOS_BUNDLE_H

#include "sched/engine/cluster.h"
#include <stowplan/offers.h>

#define MAX_SCALAR INT64_C(1000000000000000) /* in thousandths */

struct portion {
    stow_offer_resource shown;
    int64_t resource; /* the engine's number for its name */
    int64_t quantity; /* in thousandths, of the scalar or of a member */
};
ATOM_LAYOUT(struct portion, LINKS(shown.name, shown.role, shown.ranges, shown.items),
            NUMBERS(shown.count, shown.flags, resource, quantity));

typedef LIST(struct portion) bundle;

static inline bool is_revocable(const stow_offer_resource *resource)
{
    return resource->flags & STOW_RESOURCE_REVOCABLE;
}

static inline bool portion_is_scalar(const struct portion *portion)
{
    return !portion->shown.ranges && !portion->shown.items;
}

/* Unreserved and not revocable. Of scalars, this is what quota hands out. */
static inline bool portion_is_plain(const struct portion *portion)
{
    return !portion->shown.role && !is_revocable(&portion->shown);
}

/* Each has the name, role and revocability of `like`, and is NULL if it would be empty. Ranges are
 * sorted and merged in place. Items are an atom, sorted. */
const struct portion *portion_of_scalar(struct atoms *atoms, const struct portion *like,
                                        int64_t value);
const struct portion *portion_of_ranges(struct atoms *atoms, const struct portion *like,
                                        stow_offer_range *ranges, size_t count);
const struct portion *portion_of_items(struct atoms *atoms, const struct portion *like,
                                       LIST(char) items);

bundle bundle_add(struct atoms *atoms, bundle a, bundle b);
/* What `a` lacks of `b` is ignored. */
bundle bundle_subtract(struct atoms *atoms, bundle a, bundle b);
/* The same, but what is held beyond one reservation is taken from the others. */
bundle bundle_left(struct atoms *atoms, bundle total, bundle held);
/* One that has the same member under two reservations, or NULL. */
const char *bundle_name_with_repeats(struct atoms *atoms, bundle all);
bool bundle_contains(bundle whole, bundle part);

/* `what` names the text in errors. NULL is empty. New names become resources of the cluster. */
stow_status bundle_parse(struct cluster *cluster, const char *text, const char *what, bundle *out,
                         stow_error *err);
/* Plain scalars only. Unlike in a bundle, a zero stays. */
stow_status quantities_parse(struct cluster *cluster, const char *text, size_t length,
                             const char *what, const struct amount **out, stow_error *err);
stow_status role_name_check(const char *name, stow_error *err);

#endif
