/* The atom table is a hash set with linear probing. A large table does not fit in the processor's
 * caches, so each slot has a tag of one byte in an array that does. A probe reads a slot only if
 * its tag matches, and so adding a new atom seldom waits for memory. */
#include "base/core/atom.h"

#include "base/core/bits.h"
#include "base/core/bytes.h"

#include <assert.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct __attribute__((packed, aligned(4))) atom_slot {
    uint32_t hash;
    struct atom_header *header;
};

enum {
    EMPTY_TAG = 0,
    SEARCHES_BEFORE_INDEXING = 16,
};

/* This sits in memory just after each list that is longer than SHORT_LIST. No record has that many
 * links. */
struct list_index {
    size_t searches;
    struct map by_item, by_member;
};

static struct list_index *index_of(struct atom_header *header)
{
    assert(header->links > SHORT_LIST);
    return (struct list_index *)(void *)((char *)(header + 1) + header->size);
}

static void free_atom(struct atom_header *header)
{
    if (header->links > SHORT_LIST) {
        map_free(&index_of(header)->by_item);
        map_free(&index_of(header)->by_member);
    }
    free(header);
}

const void *atoms_fail(struct atoms *atoms)
{
    atoms->failed = true;
    if (atoms->on_failure)
        atoms->on_failure();
    return NULL;
}

/* Reinserts the atoms of the first `old_capacity` slots. With `sweeps`, it frees those that are not
 * marked. It starts after an empty slot, so that no atom is placed behind one that has yet to
 * move. */
static void rehash(struct atoms *atoms, size_t old_capacity, bool sweeps)
{
    size_t start = 0;
    while (atoms->tags[start] != EMPTY_TAG)
        start++;
    for (size_t step = 1; step < old_capacity; step++) {
        size_t from = (start + step) & (old_capacity - 1);
        uint8_t tag = atoms->tags[from];
        if (tag == EMPTY_TAG)
            continue;
        struct atom_slot taken = atoms->slots[from];
        atoms->tags[from] = EMPTY_TAG;
        if (sweeps && !taken.header->marked) {
            free_atom(taken.header);
            atoms->count--;
            continue;
        }
        if (sweeps)
            taken.header->marked = 0;
        size_t i = taken.hash & (atoms->capacity - 1);
        while (atoms->tags[i] != EMPTY_TAG)
            i = (i + 1) & (atoms->capacity - 1);
        atoms->tags[i] = tag;
        atoms->slots[i] = taken;
    }
}

static bool grow(struct atoms *atoms)
{
    size_t old_capacity = atoms->capacity, capacity = old_capacity ? old_capacity * 2 : 256;
    size_t slot_capacity = old_capacity;
    if (capacity - 1 > UINT32_MAX ||
        !vec_grow(&atoms->slots, &slot_capacity, capacity, sizeof *atoms->slots) ||
        !array_extend(&atoms->tags, old_capacity, capacity, sizeof *atoms->tags))
        return false;
    atoms->capacity = capacity;
    rehash(atoms, old_capacity, false);
    return true;
}

const void *atom_intern(struct atoms *atoms, const void *value, size_t size, size_t links)
{
    if (!size)
        return NULL;
    if (size > INT32_MAX || (4 * atoms->count >= 3 * atoms->capacity && !grow(atoms)))
        return atoms_fail(atoms);
    uint64_t hash = XXH3_64bits(value, size);
    uint8_t tag = hash >> 56 == EMPTY_TAG ? 1 : (uint8_t)(hash >> 56);
    size_t i = hash & (atoms->capacity - 1);
    __builtin_prefetch(&atoms->slots[i]);
    for (; atoms->tags[i] != EMPTY_TAG; i = (i + 1) & (atoms->capacity - 1)) {
        if (atoms->tags[i] != tag)
            continue;
        const struct atom_header *header = atoms->slots[i].header;
        if (header->size == size && header->links == links && bytes_equal(header + 1, value, size))
            return header + 1;
    }
    struct atom_header *header =
        malloc(sizeof *header + size + (links > SHORT_LIST ? sizeof(struct list_index) : 0));
    if (!header)
        return atoms_fail(atoms);
    *header = (struct atom_header){.size = (uint32_t)size, .links = links & INT32_MAX};
    if (links > SHORT_LIST)
        *index_of(header) = (struct list_index){0};
    atoms->slots[i] = (struct atom_slot){(uint32_t)hash, header};
    atoms->tags[i] = tag;
    atoms->count++;
    return memcpy(header + 1, value, size);
}

const char *atom_text_of_length(struct atoms *atoms, const char *text, size_t length)
{
    return atom_intern(atoms, text, length + 1, 0);
}

const char *atom_text(struct atoms *atoms, const char *text)
{
    return text ? atom_text_of_length(atoms, text, strlen(text)) : NULL;
}

const char *atom_private(struct atoms *atoms, const char *name)
{
    char padded[32] = {0};
    size_t length = strlen(name);
    assert(length < sizeof padded - 1);
    memcpy(padded + 1, name, length + 1);
    return atom_intern(atoms, padded, length + 2, 0);
}

/* NULL may be an item, but not the key of a map. */
static uint64_t key_of_item(const void *item)
{
    return MAP_KEY(item) + 1;
}

static const void *first_member(const void *record)
{
    return *(const void *const *)record;
}

/* Returns the map from each item of a long list, or from its first member, to its first position.
 * Returns NULL if the list has been searched too seldom to repay that, or if memory runs out. */
static const struct map *positions_in(const void *const *list, bool by_member)
{
    struct list_index *index = index_of((struct atom_header *)list - 1);
    struct map *positions = by_member ? &index->by_member : &index->by_item;
    if (positions->count)
        return positions;
    if (++index->searches < SEARCHES_BEFORE_INDEXING || !map_reserve(positions, list_count(list)))
        return NULL;
    for (size_t i = list_count(list); i--;)
        map_slot(positions, key_of_item(by_member ? first_member(list[i]) : list[i]))->number =
            (int64_t)i;
    return positions;
}

bool list_has(const void *list, const void *item)
{
    const void *const *items = list;
    const struct map *positions = list_count(list) > SHORT_LIST ? positions_in(list, false) : NULL;
    if (positions)
        return map_find(positions, key_of_item(item)) != NULL;
    EACH (i, items)
        if (items[i] == item)
            return true;
    return false;
}

size_t list_find(const void *list, const void *key)
{
    const void *const *items = list;
    size_t count = list_count(list), i = 0;
    const struct map *positions = count > SHORT_LIST ? positions_in(list, true) : NULL;
    if (positions) {
        const struct map_slot *slot = map_find(positions, key_of_item(key));
        return slot ? (size_t)slot->number : count;
    }
    while (i < count && first_member(items[i]) != key)
        i++;
    return i;
}

void list_add(struct atoms *atoms, const void *item)
{
    if (!vec_push(&atoms->open_lists, item))
        atoms_fail(atoms);
}

void list_add_all(struct atoms *atoms, const void *list)
{
    const void *const *items = list;
    EACH (i, items)
        list_add(atoms, items[i]);
}

void list_add_once(struct atoms *atoms, size_t begin, const void *item)
{
    for (size_t i = begin; i < atoms->open_lists.count; i++)
        if (atoms->open_lists.at[i] == item)
            return;
    list_add(atoms, item);
}

const void *list_end(struct atoms *atoms, size_t begin)
{
    size_t count = atoms->open_lists.count - begin;
    atoms->open_lists.count = begin;
    if (!count)
        return NULL;
    return atom_intern(atoms, atoms->open_lists.at + begin, count * sizeof(void *), count);
}

const void *list_end_distinct(struct atoms *atoms, size_t begin)
{
    size_t end = atoms->open_lists.count;
    struct map seen = {0};
    if (end - begin > SHORT_LIST && !map_reserve(&seen, end - begin))
        atoms_fail(atoms);
    /* The list is filled again from its start, which never overtakes the item being read. */
    atoms->open_lists.count = begin;
    for (size_t i = begin; i < end; i++) {
        const void *item = atoms->open_lists.at[i];
        if (!seen.capacity)
            list_add_once(atoms, begin, item);
        else if (!map_slot(&seen, key_of_item(item))->number++)
            list_add(atoms, item);
    }
    map_free(&seen);
    return list_end(atoms, begin);
}

const void *list_end_sorted(struct atoms *atoms, size_t begin,
                            int (*compare)(const void *, const void *))
{
    const void **items = atoms->open_lists.at;
    for (size_t i = begin + 1; i < atoms->open_lists.count; i++) {
        if (compare(&items[i - 1], &items[i]) > 0) {
            qsort(items + begin, atoms->open_lists.count - begin, sizeof *items, compare);
            break;
        }
    }
    return list_end(atoms, begin);
}

const void *list_of_one(struct atoms *atoms, const void *item)
{
    return atom_intern(atoms, &item, sizeof item, 1);
}

const void *list_join(struct atoms *atoms, const void *first, const void *second)
{
    if (!first || !second)
        return first ? first : second;
    size_t begin = list_begin(atoms);
    list_add_all(atoms, first);
    list_add_all(atoms, second);
    return list_end(atoms, begin);
}

stow_status atoms_check(struct atoms *atoms)
{
    bool failed = atoms->failed;
    atoms->failed = false;
    return failed ? STOW_ENOMEM : STOW_OK;
}

void atom_mark(const void *atom)
{
    if (!atom)
        return;
    struct atom_header *header = (struct atom_header *)atom - 1;
    if (header->marked)
        return;
    header->marked = 1;
    for (size_t i = 0; i < header->links; i++)
        atom_mark(((const void *const *)atom)[i]);
}

void atom_mark_all(const void *array, size_t count)
{
    for (size_t i = 0; i < count; i++)
        atom_mark(((const void *const *)array)[i]);
}

void atom_mark_keys(const struct map *map)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(map, &cursor));)
        atom_mark(map_key_pointer(slot));
}

void atom_mark_words(const void *holder, uint64_t links)
{
    EACH_BIT (i, links)
        atom_mark(((const void *const *)holder)[i]);
}

void atoms_sweep(struct atoms *atoms)
{
    if (atoms->count)
        rehash(atoms, atoms->capacity, true);
}

void atoms_free(struct atoms *atoms)
{
    for (size_t i = 0; i < atoms->capacity; i++)
        if (atoms->tags[i] != EMPTY_TAG)
            free_atom(atoms->slots[i].header);
    free(atoms->slots);
    free(atoms->tags);
    vec_free(&atoms->open_lists);
    *atoms = (struct atoms){0};
}
