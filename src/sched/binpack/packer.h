/* The state of the solver in binpack.h, and the calls that change it.
 *
 * An item is in a bin, in the pool of items that are looking for a bin, or left out. Every bin
 * obeys every rule at all times. When memory runs out, `has_failed` is set and the work ends; until
 * then the state may lack items, but is safe to use. */
#ifndef SCHED_BINPACK_PACKER_H
#define SCHED_BINPACK_PACKER_H

#include "base/core/arena.h"
#include "base/core/bits.h"
#include "base/core/mix.h"
#include "sched/binpack/binpack.h"

#define NO_TYPE UINT32_MAX

/* Changes can be undone at two levels: a whole attempt at a better packing, and one step of it. */
enum undo_level {
    UNDO_ATTEMPT,
    UNDO_STEP,
    UNDO_LEVELS
};

struct bin {
    struct packed_bin packed; /* its type is NO_TYPE in a vacant slot */
    int64_t *free;            /* for each dimension */
    uint64_t saved_in[UNDO_LEVELS];
    bool is_listed_vacant;
};

struct saved_bin {
    uint32_t slot, type, item_count;
};

/* The bins that have changed since a level began, as they were then. */
struct saved_bins {
    uint64_t serial;
    VEC(struct saved_bin) bins;
    VEC(struct item_count) items;
};

struct packer {
    size_t dimensions, class_count, type_count;
    const struct item_class *classes;
    const struct bin_type *types;
    struct arena arena;
    bool has_failed;
    int64_t work; /* what is left of the budget */
    uint64_t draws;

    VEC(uint32_t) useful_types;
    size_t priced_type_count; /* how many of those cost anything */
    uint32_t *bins_left;      /* by type */
    /* By class. An item's value estimates its share of the price. Its weight starts as its value,
     * and grows while the item proves hard to place. */
    double *values, *weights;
    bool *is_hopeless;   /* by class: no bin could take it, even if empty */
    double *room_values; /* by type: the value of items that would fill a bin exactly */

    VEC(struct bin) bins;
    VEC(uint32_t) vacant; /* has every vacant slot, and maybe others */
    double price;
    uint32_t *pooled, *left_out; /* by class */
    uint32_t *pool,
        *pool_index; /* the classes that have pooled items, and each one's place there */
    size_t pool_count;
    struct saved_bins saved[UNDO_LEVELS];
};

/* Returns a zeroed array that lasts as long as the packer, or NULL after setting `has_failed`. */
void *packer_array(struct packer *p, size_t count, size_t item_size);

static inline bool packer_has_work(const struct packer *p)
{
    return p->work > 0 && !p->has_failed;
}

static inline size_t packer_draw(struct packer *p, size_t below)
{
    return (size_t)((mix(0, p->draws++) >> 32) * below >> 32);
}

static inline double packer_draw_fraction(struct packer *p)
{
    return mix_as_fraction(mix(0, p->draws++));
}

static inline bool size_fits(const struct packer *p, const int64_t *size, const int64_t *room)
{
    bool fits = true;
    for (size_t d = 0; d < p->dimensions; d++)
        fits &= size[d] <= room[d];
    return fits;
}

static inline bool type_allows(const struct bin_type *type, uint32_t class)
{
    return !type->allows || bits_has(type->allows, class);
}

/* Returns whether an item fits an empty bin. */
static inline bool type_takes(const struct packer *p, uint32_t type, uint32_t class)
{
    return type_allows(&p->types[type], class) &&
           size_fits(p, p->classes[class].size, p->types[type].room);
}

/* Returns how many items of a size fit in the room, up to `most`. */
static inline uint32_t copies_in_room(const struct packer *p, const int64_t *size,
                                      const int64_t *room, uint32_t most)
{
    if (!size_fits(p, size, room))
        return 0;
    for (size_t d = 0; most > 1 && d < p->dimensions; d++) {
        int64_t total;
        if (__builtin_mul_overflow(size[d], (int64_t)most, &total) || total > room[d])
            most = (uint32_t)(room[d] / size[d]);
    }
    return most;
}

/* Takes the room of `count` items, or gives it back if `count` is negative. */
static inline void room_take(const struct packer *p, int64_t *room, uint32_t class, int64_t count)
{
    const int64_t *size = p->classes[class].size;
    for (size_t d = 0, dimensions = p->dimensions; d < dimensions; d++)
        room[d] -= count * size[d];
}

/* Returns how many items of a class its cap and its conflicts allow beside these, up to `most`. */
uint32_t copies_beside(const struct packer *p, uint32_t class, const struct item_count *items,
                       size_t item_count, uint32_t most);

/* Adds items to the pool, or takes them from it if `count` is negative. */
void pool_add(struct packer *p, uint32_t class, int64_t count);
double pool_weight(const struct packer *p);
/* Leaves out every item of the pool. */
void pool_leave_out(struct packer *p);

/* Opens an empty bin, and returns its slot. Check `has_failed` before using that. */
uint32_t bin_open(struct packer *p, uint32_t type);
/* Moves items from the pool to a bin, or back if `count` is negative. They must fit. */
void bin_add(struct packer *p, uint32_t slot, uint32_t class, int64_t count);
/* Moves a bin's items to the pool, and vacates its slot. */
void bin_close(struct packer *p, uint32_t slot);
double bin_worth(const struct packed_bin *bin, const double *of_class);

/* Makes the bins as they are now the state that bins_restore() returns to. */
void bins_keep(struct packer *p, enum undo_level level);
void bins_restore(struct packer *p, enum undo_level level);

#endif
