/* Packs items into the cheapest bins: vector bin packing with several types of bin.
 *
 * The solver knows nothing of clusters. It first packs greedily, and then searches until it has
 * done a given amount of work, or has met its lower bound. Work is counted and not timed, so a
 * problem always has the same result. It places as many items as it can, and then lowers the price.
 *
 *   packer.h    the state that the solver's files share
 *   greedy.c    fills one bin after another
 *   search.c    improves a packing
 *   exchange.c  the search's main step
 *   swap.c      gathers free room during the search
 *   bound.c     the lower bound, and what each item is worth */
#ifndef SCHED_BINPACK_BINPACK_H
#define SCHED_BINPACK_BINPACK_H

#include "base/core/vec.h"

#include <stdint.h>
#include <stowplan/status.h>

#define ANY_NUMBER_OF_BINS UINT32_MAX

enum {
    /* About a millisecond of work, on a current processor. */
    BINPACK_WORK_PER_MS = 350000
};

/* Items that are alike. */
struct item_class {
    const int64_t *size; /* for each dimension; never negative */
    uint32_t count;
    uint32_t most_per_bin; /* 0 for no limit */
    /* A bit set of the other classes that may not share a bin with this one, or NULL. Each of those
     * must name this class too. */
    const uint64_t *conflicts;
};

/* Bins that are alike. A bin that exists already is a type with a limit of 1, whose room is what is
 * free. Its price is 0 if it stays anyway, and otherwise the price of keeping it. */
struct bin_type {
    const int64_t *room;    /* for each dimension, the capacity less any overhead; never negative */
    double price;           /* paid for each bin that gets an item; never negative */
    uint32_t limit;         /* how many such bins there may be, or ANY_NUMBER_OF_BINS */
    const uint64_t *allows; /* a bit set of the classes that it accepts, or NULL for all */
};

struct item_count {
    uint32_t class, count;
};

struct packed_bin {
    uint32_t type;
    VEC(struct item_count) items; /* a class is listed at most once */
};

struct packed_bins {
    struct packed_bin *at;
    size_t count, capacity;
};

struct binpack_problem {
    size_t dimensions;
    /* If there is no room for every item, the earlier classes are tried first. */
    const struct item_class *classes;
    size_t class_count;
    /* Types without a limit are ignored if another is as large, as cheap and as permissive. */
    const struct bin_type *types;
    size_t type_count;
    /* Optional: a packing to improve. The result has at least as many items of each class, and is
     * no dearer unless it has more. What breaks a rule in it is left out. */
    struct packed_bins start;
    /* The budget. The greedy packing is made even with 0, but less carefully. */
    int64_t work;
};

struct binpack_result {
    struct packed_bins bins; /* none is empty */
    uint32_t *left_out;      /* for each class, how many items have no bin */
    double price;
    double lower_bound; /* no packing of the items that have a bin costs less */
};

/* Fails only if memory runs out. Release `*out` with binpack_result_free(), also after a failure.
 */
stow_status binpack_solve(const struct binpack_problem *problem, struct binpack_result *out);
void binpack_result_free(struct binpack_result *result);
void packed_bins_free(struct packed_bins *bins);

#endif
