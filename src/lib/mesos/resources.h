/* Sets of resources. A bundle is an atom: a list of portions in one order, none of them empty.
 * When memory runs out a call sets the atoms' `failed`, and its result means nothing. */
#ifndef LIB_MESOS_RESOURCES_H
#define LIB_MESOS_RESOURCES_H

#include "sched/engine/cluster.h"
#include <stowplan/offers.h>

#define MAX_SCALAR INT64_C(1000000000000000) /* in thousandths */

struct offer_resource {
    stow_offer_resource view;
    int64_t resource; /* the engine's number for its name */
    int64_t quantity; /* in thousandths, of the scalar or of a member */
};
ATOM_LAYOUT(struct offer_resource, LINKS(view.name, view.role, view.ranges, view.items),
            NUMBERS(view.count, view.flags, resource, quantity));

typedef LIST(struct offer_resource) resource_set;

/* The smallest offer worth making, as a list of alternatives. An offer must have all the amounts of
 * at least one alternative. NULL accepts any offer. */
typedef LIST(struct amount) offer_minimum;

static inline bool is_revocable(const stow_offer_resource *resource)
{
    return resource->flags & STOW_RESOURCE_REVOCABLE;
}

static inline bool resource_is_scalar(const struct offer_resource *portion)
{
    return !portion->view.ranges && !portion->view.items;
}

/* Unreserved and not revocable. Of scalars, this is what quota hands out. */
static inline bool resource_is_plain(const struct offer_resource *portion)
{
    return !portion->view.role && !is_revocable(&portion->view);
}

/* Each has the name, role and revocability of `like`, and is NULL if it would be empty. Ranges are
 * sorted and merged in place. Items are an atom, sorted. */
const struct offer_resource *resource_make_scalar(struct atoms *atoms,
                                                  const struct offer_resource *like, int64_t value);
const struct offer_resource *resource_make_ranges(struct atoms *atoms,
                                                  const struct offer_resource *like,
                                                  stow_offer_range *ranges, size_t count);
const struct offer_resource *
resource_make_items(struct atoms *atoms, const struct offer_resource *like, LIST(char) items);

resource_set resources_add(struct atoms *atoms, resource_set a, resource_set b);
/* What `a` lacks of `b` is ignored. */
resource_set resources_subtract(struct atoms *atoms, resource_set a, resource_set b);
/* The same, but what is held beyond one reservation is taken from the others. */
resource_set resources_remaining(struct atoms *atoms, resource_set total, resource_set held);
/* One that has the same member under two reservations, or NULL. */
const char *resources_find_duplicate(struct atoms *atoms, resource_set all);
bool resources_contain(resource_set whole, resource_set part);

/* `what` names the text in errors. NULL is empty. New names become resources of the cluster. */
stow_status resources_parse(struct cluster *cluster, const char *text, const char *what,
                            resource_set *out, stow_error *err);
/* Plain scalars only. Unlike in a bundle, a zero stays. */
stow_status quantities_parse(struct cluster *cluster, const char *text, size_t length,
                             const char *what, const struct amount **out, stow_error *err);
/* Parses alternatives like "cpus:1;mem:32|gpus:1". A NULL text gives Mesos's default minimum. */
stow_status minimum_parse(struct cluster *cluster, const char *text, offer_minimum *out,
                          stow_error *err);
stow_status role_name_check(const char *name, stow_error *err);

#endif
