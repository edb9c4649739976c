#include "kube/store.h"

void store_put(struct store *store, struct object *object)
{
    struct shelf *shelf = &store->shelves[object->kind];
    struct map_slot *slot = must(map_slot(&shelf->by_key, MAP_KEY(object->key)));
    free(slot->pointer);
    slot->pointer = object;
    shelf->is_sorted = false;
    shelf->was_listed |= !object->proposed;
}

void store_remove(struct store *store, enum kind kind, const char *key)
{
    free(store_get(store, kind, key));
    map_remove(&store->shelves[kind].by_key, MAP_KEY(key));
    store->shelves[kind].is_sorted = false;
}

void *store_get(const struct store *store, enum kind kind, const char *key)
{
    return kind < KIND_COUNT ? map_get(&store->shelves[kind].by_key, key) : NULL;
}

static int by_key(const void *a, const void *b)
{
    return strcmp((*(struct object *const *)a)->key, (*(struct object *const *)b)->key);
}

const struct object_list *store_list(struct store *store, enum kind kind)
{
    struct shelf *shelf = &store->shelves[kind];
    if (shelf->is_sorted)
        return &shelf->sorted;
    must_hold(vec_reserve(&shelf->sorted, shelf->by_key.count + 1));
    shelf->sorted.count = 0;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&shelf->by_key, &cursor));)
        vec_put(&shelf->sorted, slot->pointer);
    shelf->sorted.at[shelf->sorted.count] = NULL;
    vec_sort(&shelf->sorted, by_key);
    shelf->is_sorted = true;
    return &shelf->sorted;
}

void store_free(struct store *store)
{
    for (struct shelf *shelf = store->shelves; shelf < store->shelves + KIND_COUNT; shelf++) {
        const struct map_slot *slot;
        for (size_t cursor = 0; (slot = map_next(&shelf->by_key, &cursor));)
            free(slot->pointer);
        map_free(&shelf->by_key);
        vec_free(&shelf->sorted);
    }
}
