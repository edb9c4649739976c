#include "kube/objects/store.h"

void store_put(struct store *store, struct object *object)
{
    struct stored_kind *shelf = &store->kinds[object->kind];
    struct map_slot *slot = must_slot(&shelf->by_key, object->key);
    free(slot->pointer);
    slot->pointer = object;
    shelf->is_sorted = false;
    shelf->was_listed |= !object->proposed;
}

struct object *store_take(struct store *store, enum kind kind, const char *key)
{
    struct object *object = store_get(store, kind, key);
    map_remove(&store->kinds[kind].by_key, MAP_KEY(key));
    store->kinds[kind].is_sorted = false;
    return object;
}

void store_remove(struct store *store, enum kind kind, const char *key)
{
    free(store_take(store, kind, key));
}

void *store_get(const struct store *store, enum kind kind, const char *key)
{
    return kind != KIND_OTHER ? map_get(&store->kinds[kind].by_key, key) : NULL;
}

struct sort_key {
    const char *key; /* beside the object, so that comparing does not visit that */
    struct object *object;
};

const struct object_list *store_list(struct store *store, enum kind kind)
{
    struct stored_kind *shelf = &store->kinds[kind];
    if (shelf->is_sorted)
        return &shelf->sorted;
    size_t count = 0;
    struct sort_key *keys = must_array(shelf->by_key.count, struct sort_key);
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&shelf->by_key, &cursor));)
        keys[count++] = (struct sort_key){map_key_pointer(slot), slot->pointer};
    qsort(keys, count, sizeof *keys, text_order);
    must_hold(vec_reserve(&shelf->sorted, count + 1));
    for (size_t i = 0; i <= count; i++) /* the last is NULL */
        shelf->sorted.at[i] = keys[i].object;
    shelf->sorted.count = count;
    shelf->is_sorted = true;
    free(keys);
    return &shelf->sorted;
}

void store_free(struct store *store)
{
    EACH_OF (struct stored_kind, shelf, store->kinds, KIND_COUNT) {
        const struct map_slot *slot;
        for (size_t cursor = 0; (slot = map_next(&shelf->by_key, &cursor));)
            free(slot->pointer);
        map_free(&shelf->by_key);
        vec_free(&shelf->sorted);
    }
}
