/* Atoms: immutable values stored once, so that equal values have equal addresses.
 *
 * A string, a record or a list can be an atom, and records and lists link to other atoms. A whole
 * task description therefore compares, hashes and keys a cache as one pointer.
 *
 * A record puts its links first and has no padding (its numbers are int64_t). The empty list is
 * NULL. When memory runs out a call returns NULL and sets `failed`, which stays set: build a whole
 * value, then ask atoms_check() once before using any of it. */
#ifndef BASE_CORE_ATOM_H
#define BASE_CORE_ATOM_H

#include "base/core/atom_layout.h"
#include "base/core/vec.h"

#include <stdint.h>
#include <stowplan/status.h>

struct atoms {
    struct atom_slot *slots;
    size_t count, capacity;
    VEC(const void *) open_lists;
    bool failed;
    void (*on_failure)(void); /* optional, for a program that would rather stop */
};

struct atom_header {
    uint32_t size;
    uint32_t links : 31;
    uint32_t marked : 1;
};

/* A list of atoms, itself an atom. */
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

bool list_has(const void *list, const void *item);

const char *atom_text(struct atoms *atoms, const char *text);
/* `text` has a NUL at `length` and none before. */
const char *atom_text_of_length(struct atoms *atoms, const char *text, size_t length);
/* A name that equals no text, so that no input can forge it. It reads as "". */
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

/* Lists are built on a stack, so an item may itself be built between begin and end. */
static inline size_t list_begin(const struct atoms *atoms)
{
    return atoms->open_lists.count;
}
void list_add(struct atoms *atoms, const void *item);
void list_add_all(struct atoms *atoms, const void *list);
/* Adds `item` unless the list begun at `begin` has it. */
void list_add_once(struct atoms *atoms, size_t begin, const void *item);
const void *list_end(struct atoms *atoms, size_t begin);
/* `compare` is as for qsort. */
const void *list_end_sorted(struct atoms *atoms, size_t begin,
                            int (*compare)(const void *, const void *));
const void *list_of_one(struct atoms *atoms, const void *item);
const void *list_join(struct atoms *atoms, const void *first, const void *second);

/* STOW_ENOMEM if any call failed since the last check. */
stow_status atoms_check(struct atoms *atoms);

/* Collection: mark every atom still in use, which marks what it links to, then sweep. */
void atom_mark(const void *atom);
void atoms_sweep(struct atoms *atoms);
void atoms_free(struct atoms *atoms);

#endif
