/* Sets of Mesos resources, and arithmetic on them. A resource_set is an atom: a sorted list of
 * resources, none of which is empty. Equal sets are therefore the same pointer.
 *
 * When memory runs out, a function sets the atoms' `failed` flag, and its result is meaningless. */
#ifndef LIB_MESOS_RESOURCES_H
#define LIB_MESOS_RESOURCES_H

#include "sched/engine/cluster.h"
#include <stowplan/offers.h>

#define MAX_SCALAR INT64_C(1000000000000000) /* in thousandths */

/* One resource with one reservation and revocability. It is an atom. `view` comes first, so that a
 * resource_set can be handed to the caller as it is. */
struct offer_resource {
    stow_offer_resource view;
    int64_t resource; /* the engine's number for its name */
    int64_t quantity; /* in thousandths; each member of a range or set counts as 1000 */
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

static inline bool resource_is_scalar(const struct offer_resource *resource)
{
    return !resource->view.ranges && !resource->view.items;
}

/* Returns whether the resource is plain: neither reserved nor revocable. Quotas hand out only plain
 * scalars. */
static inline bool resource_is_plain(const struct offer_resource *resource)
{
    return !resource->view.role && !is_revocable(&resource->view);
}

/* These return a resource with the name, role and revocability of `like`, or NULL if it would be
 * empty. `ranges` is sorted and merged in place. `items` must be a sorted list. */
const struct offer_resource *resource_make_scalar(struct atoms *atoms,
                                                  const struct offer_resource *like, int64_t value);
const struct offer_resource *resource_make_ranges(struct atoms *atoms,
                                                  const struct offer_resource *like,
                                                  stow_offer_range *ranges, size_t count);
const struct offer_resource *
resource_make_items(struct atoms *atoms, const struct offer_resource *like, LIST(char) items);

resource_set resources_add(struct atoms *atoms, resource_set a, resource_set b);
/* Returns `a` without `b`. Any part of `b` that is not in `a` is ignored. */
resource_set resources_subtract(struct atoms *atoms, resource_set a, resource_set b);
/* Returns `total` without `held`. If more is held under one reservation than `total` has, the
 * excess is taken from the same resource under other reservations. */
resource_set resources_remaining(struct atoms *atoms, resource_set total, resource_set held);
/* Returns the name of a resource that has the same member under two reservations, or NULL. */
const char *resources_find_duplicate(struct atoms *atoms, resource_set all);
bool resources_contain(resource_set whole, resource_set part);

/* Parses resources from text; NULL is the empty set. Error messages call the text `what`. New names
 * become resources of the cluster. */
stow_status resources_parse(struct cluster *cluster, const char *text, const char *what,
                            resource_set *out, stow_error *err);
/* Parses plain scalars, as in a quota. Unlike resources_parse(), it keeps amounts of zero. */
stow_status quantities_parse(struct cluster *cluster, const char *text, size_t length,
                             const char *what, const struct amount **out, stow_error *err);
/* Parses alternatives like "cpus:1;mem:32|gpus:1". A NULL text gives Mesos's default minimum. */
stow_status minimum_parse(struct cluster *cluster, const char *text, offer_minimum *out,
                          stow_error *err);
stow_status role_name_check(const char *name, stow_error *err);

#endif
