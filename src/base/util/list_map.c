/* Implements list_map.h with a vector for each key. */
#include "base/util/list_map.h"

#include "base/util/must.h"
#include "base/util/text.h"

struct items {
    const void **at;
    size_t count, capacity;
};

void list_map_add(struct list_map *lists, const void *key, const void *item)
{
    struct map_slot *slot = must_slot(&lists->items_by_key, key);
    if (!slot->pointer)
        slot->pointer = must_new(struct items);
    must_push((struct items *)slot->pointer, item);
}

void list_map_end(struct list_map *lists, struct atoms *atoms, struct map *out)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&lists->items_by_key, &cursor));) {
        struct items *items = slot->pointer;
        must_have_memory(
            map_put(out, map_key_pointer(slot), atom_array(atoms, items->at, items->count)));
        vec_free(items);
        free(items);
    }
    map_free(&lists->items_by_key);
}

void list_map_change(struct atoms *atoms, struct map *lists, const char *key, const char *item,
                     bool adds)
{
    LIST(char) items = map_get(lists, key);
    size_t begin = list_begin(atoms);
    EACH (i, items)
        if (items[i] != item)
            list_add(atoms, items[i]);
    if (adds)
        list_add(atoms, item);
    items = list_end_sorted(atoms, begin, text_order);
    if (items && key)
        must_have_memory(map_put(lists, key, items));
    else
        map_remove(lists, MAP_KEY(key));
}

size_t list_index_of(const void *list, const void *item)
{
    const void *const *items = list;
    size_t at = 0;
    while (at < list_count(items) && items[at] != item)
        at++;
    return at;
}

const void *list_with_item(struct atoms *atoms, const void *list, size_t index, const void *item)
{
    const void *const *items = list;
    size_t begin = list_begin(atoms);
    EACH (i, items)
        if (i != index || item)
            list_add(atoms, i == index ? item : items[i]);
    return list_end(atoms, begin);
}
