/* Implements arithmetic on resource sets by merging their sorted lists. */
#include "lib/mesos/resources.h"

#include <string.h>

static const struct offer_resource *make(struct atoms *atoms, const struct offer_resource *like,
                                         const stow_offer_range *ranges, LIST(char) items,
                                         int64_t count, int64_t quantity)
{
    if (!count || atoms->failed)
        return NULL;
    return ATOM(atoms, struct offer_resource,
                {like->view.name, like->view.role, ranges, items, count, like->view.flags},
                like->resource, quantity);
}

const struct offer_resource *resource_make_scalar(struct atoms *atoms,
                                                  const struct offer_resource *like, int64_t value)
{
    return make(atoms, like, NULL, NULL, value, value);
}

static int by_first(const void *a, const void *b)
{
    return ORDER(((const stow_offer_range *)a)->first, ((const stow_offer_range *)b)->first);
}

const struct offer_resource *resource_make_ranges(struct atoms *atoms,
                                                  const struct offer_resource *like,
                                                  stow_offer_range *ranges, size_t count)
{
    size_t merged = 0;
    if (count > 1)
        qsort(ranges, count, sizeof *ranges, by_first);
    for (size_t i = 0; i < count; i++) {
        stow_offer_range *last = merged ? &ranges[merged - 1] : NULL;
        if (!last || (ranges[i].first > last->last && ranges[i].first - last->last > 1))
            ranges[merged++] = ranges[i];
        else if (ranges[i].last > last->last)
            last->last = ranges[i].last;
    }
    wide quantity = 0;
    for (size_t i = 0; i < merged; i++)
        quantity += 1000 * ((wide)(ranges[i].last - ranges[i].first) + 1);
    return make(atoms, like, atom_bytes(atoms, ranges, merged * sizeof *ranges), NULL,
                (int64_t)merged, quantity < MAX_SCALAR ? (int64_t)quantity : MAX_SCALAR);
}

const struct offer_resource *
resource_make_items(struct atoms *atoms, const struct offer_resource *like, LIST(char) items)
{
    return make(atoms, like, NULL, items, (int64_t)list_count(items),
                1000 * (int64_t)list_count(items));
}

static int kind_of(const struct offer_resource *resource)
{
    return 4 * is_revocable(&resource->view) + 2 * !!resource->view.items + !!resource->view.ranges;
}

/* Compares resources in the order of a set. Returns 0 if the two can be added into one. */
static int compare(const struct offer_resource *a, const struct offer_resource *b)
{
    if (a->resource != b->resource || kind_of(a) != kind_of(b))
        return a->resource != b->resource ? ORDER(a->resource, b->resource)
                                          : kind_of(a) - kind_of(b);
    return a->view.role == b->view.role
               ? 0
               : strcmp(a->view.role ? a->view.role : "", b->view.role ? b->view.role : "");
}

static size_t subtract_ranges(const stow_offer_resource *a, const stow_offer_resource *b,
                              stow_offer_range *out)
{
    size_t count = 0;
    const stow_offer_range *hole = b->ranges, *end = hole + b->count;
    for (int64_t i = 0; i < a->count; i++) {
        stow_offer_range rest = a->ranges[i];
        while (hole < end && hole->last < rest.first)
            hole++;
        for (; hole < end && hole->last < rest.last; rest.first = hole++->last + 1)
            if (hole->first > rest.first)
                out[count++] = (stow_offer_range){rest.first, hole->first - 1};
        if (hole == end || hole->first > rest.first)
            out[count++] = (stow_offer_range){
                rest.first, hole == end || hole->first > rest.last ? rest.last : hole->first - 1};
    }
    return count;
}

static const struct offer_resource *combine_ranges(struct atoms *atoms,
                                                   const struct offer_resource *a,
                                                   const struct offer_resource *b, bool adds)
{
    size_t count = (size_t)(a->view.count + b->view.count);
    stow_offer_range *ranges = malloc(count * sizeof *ranges);
    if (!ranges) {
        atoms->failed = true;
        return NULL;
    }
    if (adds) {
        memcpy(ranges, a->view.ranges, atom_size(a->view.ranges));
        memcpy(ranges + a->view.count, b->view.ranges, atom_size(b->view.ranges));
    }
    const struct offer_resource *result = resource_make_ranges(
        atoms, a, ranges, adds ? count : subtract_ranges(&a->view, &b->view, ranges));
    free(ranges);
    return result;
}

static const struct offer_resource *combine_items(struct atoms *atoms,
                                                  const struct offer_resource *a,
                                                  const struct offer_resource *b, bool adds)
{
    LIST(char) x = a->view.items;
    LIST(char) y = b->view.items;
    size_t begin = list_begin(atoms);
    for (size_t i = 0, j = 0; i < list_count(x) || j < list_count(y);) {
        int order = i == list_count(x) ? 1 : j == list_count(y) ? -1 : strcmp(x[i], y[j]);
        if (adds || order < 0)
            list_add(atoms, order <= 0 ? x[i] : y[j]);
        i += order <= 0;
        j += order >= 0;
    }
    return resource_make_items(atoms, a, list_end(atoms, begin));
}

/* Returns the sum of two resources if `adds` is set, and otherwise their difference. */
static const struct offer_resource *combine(struct atoms *atoms, const struct offer_resource *a,
                                            const struct offer_resource *b, bool adds)
{
    if (!resource_is_scalar(a))
        return a == b ? (adds ? a : NULL)
                      : (a->view.ranges ? combine_ranges : combine_items)(atoms, a, b, adds);
    int64_t value = adds ? a->quantity + b->quantity : a->quantity - b->quantity;
    return resource_make_scalar(atoms, a, value > 0 ? value : 0);
}

static resource_set merge(struct atoms *atoms, resource_set a, resource_set b, bool adds)
{
    size_t begin = list_begin(atoms);
    for (size_t i = 0, j = 0; i < list_count(a) || j < list_count(b);) {
        int order = i == list_count(a) ? 1 : j == list_count(b) ? -1 : compare(a[i], b[j]);
        const struct offer_resource *next = order < 0 ? a[i]
                                            : !order  ? combine(atoms, a[i], b[j], adds)
                                            : adds    ? b[j]
                                                      : NULL;
        if (next)
            list_add(atoms, next);
        i += order <= 0;
        j += order >= 0;
    }
    return list_end(atoms, begin);
}

resource_set resources_add(struct atoms *atoms, resource_set a, resource_set b)
{
    return !a ? b : !b ? a : merge(atoms, a, b, true);
}

resource_set resources_subtract(struct atoms *atoms, resource_set a, resource_set b)
{
    return a == b ? NULL : !a || !b ? a : merge(atoms, a, b, false);
}

/* Returns whether two resources differ only in their reservations and amounts. */
static bool are_alike(const struct offer_resource *a, const struct offer_resource *b)
{
    return a && b && a->resource == b->resource && kind_of(a) == kind_of(b);
}

resource_set resources_remaining(struct atoms *atoms, resource_set total, resource_set held)
{
    resource_set left = resources_subtract(atoms, total, held),
                 excess = resources_subtract(atoms, held, total);
    EACH (e, excess) {
        const struct offer_resource *owed = excess[e];
        size_t begin = list_begin(atoms);
        EACH (i, left) {
            const struct offer_resource *kept = left[i];
            if (are_alike(owed, kept)) {
                kept = combine(atoms, kept, owed, false);
                owed = combine(atoms, owed, left[i], false);
            }
            if (kept)
                list_add(atoms, kept);
        }
        left = list_end(atoms, begin);
    }
    return left;
}

const char *resources_find_duplicate(struct atoms *atoms, resource_set all)
{
    EACH (i, all)
        for (size_t j = i + 1;
             !resource_is_scalar(all[i]) && j < list_count(all) && are_alike(all[i], all[j]); j++)
            if (combine(atoms, all[i], all[j], false) != all[i])
                return all[i]->view.name;
    return NULL;
}

static bool resource_contains(const stow_offer_resource *whole, const stow_offer_resource *part)
{
    if (!whole->ranges && !whole->items)
        return whole->count >= part->count;
    int64_t at = 0;
    for (int64_t i = 0; i < part->count; i++) {
        while (at < whole->count && (whole->items ? whole->items[at] != part->items[i]
                                                  : whole->ranges[at].last < part->ranges[i].last))
            at++;
        if (at == whole->count ||
            (whole->ranges && whole->ranges[at].first > part->ranges[i].first))
            return false;
    }
    return true;
}

bool resources_contain(resource_set whole, resource_set part)
{
    for (size_t i = 0, at = 0; whole != part && i < list_count(part); i++) {
        while (at < list_count(whole) && compare(whole[at], part[i]) < 0)
            at++;
        if (at == list_count(whole) || compare(whole[at], part[i]) ||
            !resource_contains(&whole[at]->view, &part[i]->view))
            return false;
    }
    return true;
}
