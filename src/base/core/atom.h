/* An atom is an interned value: it is immutable and stored once, so equal values have equal
 * addresses.
 *
 * A string, a record (a struct with an ATOM_LAYOUT(); see atom_layout.h) or a list can be an atom.
 * Records and lists can point to other atoms, and those pointers are called links. A whole task
 * description can therefore be compared, hashed and used as a cache key as one pointer. The empty
 * list is NULL.
 *
 * When memory runs out, a call returns NULL and sets `failed`, which stays set until atoms_check().
 * Build a whole value, and then call atoms_check() once before using any of it. */
#ifndef BASE_CORE_ATOM_H
#define BASE_CORE_ATOM_H

#include "base/core/atom_layout.h"
#include "base/core/map.h"
#include "base/core/vec.h"

#include <stdint.h>
#include <stowplan/status.h>

/* A table of atoms. A zeroed table is empty. */
struct atoms {
    struct atom_slot *slots;
    uint8_t *tags; /* a byte of each slot's hash */
    size_t count, capacity;
    VEC(const void *) open_lists;
    bool failed;
    void (*on_failure)(void); /* optional: called when memory runs out */
};

/* This sits in memory just before each atom. */
struct atom_header {
    uint32_t size;
    uint32_t links : 31;
    uint32_t marked : 1;
};

/* LIST(type) is a list of atoms, which is itself an atom. EACH loops over its indexes. */
#define LIST(type) const type *const *
#define EACH(i, list) for (size_t i = 0, i##_end = list_count(list); (i) < i##_end; (i)++)

static inline size_t atom_size(const void *atom)
{
    return atom ? ((const struct atom_header *)atom)[-1].size : 0;
}

static inline size_t list_count(const void *list)
{
    return list ? atom_size(list) / sizeof(void *) : 0;
}

enum {
    SHORT_LIST = 128 /* up to this length, searching a list is about as fast as hashing it */
};

/* The input can make nearly any list long, and one list is often searched for each item of another.
 * These two therefore index a long list that is searched often, and then take constant time. */
bool list_has(const void *list, const void *item);
/* Returns the position of the first record whose first member is `key`, or else the list's count.
 */
size_t list_find(const void *list, const void *key);

const char *atom_text(struct atoms *atoms, const char *text);
/* `text` must have a NUL at `length` and none before. */
const char *atom_text_of_length(struct atoms *atoms, const char *text, size_t length);
/* Makes a name that equals no text, so that no input can spell it. It prints as "". */
const char *atom_private(struct atoms *atoms, const char *name);
/* Copies bytes that link to no atom. */
static inline const void *atom_bytes(struct atoms *atoms, const void *bytes, size_t size)
{
    return atom_intern(atoms, bytes, size, 0);
}

/* Makes a list of `count` items, each of which is an atom or NULL. */
static inline const void *atom_array(struct atoms *atoms, const void *items, size_t count)
{
    return atom_intern(atoms, items, count * sizeof(void *), count);
}

/* These make a record of a struct type that has an ATOM_LAYOUT(). The first takes the values of the
 * members, and the second a pointer to a struct to copy. */
#define ATOM(atoms, type, ...) LAYOUT_FUNCTION(type)(atoms, &(type){__VA_ARGS__})
#define ATOM_OF(atoms, type, value) LAYOUT_FUNCTION(type)(atoms, value)

/* Starts a list, and returns the mark to pass to list_end(). Lists are built on a stack, so an item
 * may itself be a list that is built in between. */
static inline size_t list_begin(const struct atoms *atoms)
{
    return atoms->open_lists.count;
}
void list_add(struct atoms *atoms, const void *item);
void list_add_all(struct atoms *atoms, const void *list);
/* Adds `item` unless the list begun at `begin` has it. This searches the list, so one that may grow
 * long uses list_end_distinct() instead. */
void list_add_once(struct atoms *atoms, size_t begin, const void *item);
const void *list_end(struct atoms *atoms, size_t begin);
/* Ends a list, and keeps only the first of equal items. */
const void *list_end_distinct(struct atoms *atoms, size_t begin);
/* Ends a list and sorts it. `compare` is as for qsort(). */
const void *list_end_sorted(struct atoms *atoms, size_t begin,
                            int (*compare)(const void *, const void *));
const void *list_of_one(struct atoms *atoms, const void *item);
const void *list_join(struct atoms *atoms, const void *first, const void *second);

/* Records that memory ran out while a value was being built. Returns NULL. */
const void *atoms_fail(struct atoms *atoms);
/* Returns STOW_ENOMEM if any call has failed since the last check. */
stow_status atoms_check(struct atoms *atoms);

/* To collect garbage, mark every atom that is still in use, and then sweep. Marking an atom also
 * marks the atoms that it links to. */
void atom_mark(const void *atom);
void atom_mark_all(const void *array, size_t count);
void atom_mark_keys(const struct map *map);
void atoms_sweep(struct atoms *atoms);
void atoms_free(struct atoms *atoms);

/* Returns whether the table has more than doubled since the last collection, which left
 * `count_after_last` atoms. A small table is not worth collecting. */
static inline bool atoms_collection_is_due(const struct atoms *atoms, size_t count_after_last)
{
    return atoms->count > 2 * count_after_last + 4096;
}

#endif
