/* Builds a map from keys to lists of atoms, from items that come in any order. A list cannot grow,
 * so making a longer one for each item would take quadratic time and memory. */
#ifndef BASE_UTIL_LIST_MAP_H
#define BASE_UTIL_LIST_MAP_H

#include "base/core/atom.h"

/* The lists so far. A zeroed struct has none. */
struct list_map {
    struct map items_by_key;
};

void list_map_add(struct list_map *lists, const void *key, const void *item);
/* Puts each key's list into `out`, with its items in the order of adding, and frees `lists`. */
void list_map_end(struct list_map *lists, struct atoms *atoms, struct map *out);

/* Adds a text to, or removes it from, the sorted list that a finished map has under `key`. */
void list_map_change(struct atoms *atoms, struct map *lists, const char *key, const char *item,
                     bool adds);

/* Returns the position of an item in a list, or the list's length. */
size_t list_index_of(const void *list, const void *item);
/* Returns the list with the item at `index` replaced, or removed if `item` is NULL. */
const void *list_with_item(struct atoms *atoms, const void *list, size_t index, const void *item);

#endif
