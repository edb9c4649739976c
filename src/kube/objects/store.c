/* Each kind has a hash map, and a sorted list that is rebuilt when it is needed after a change. */
#include "kube/objects/store.h"

void store_put(struct store *store, struct object *object)
{
    struct stored_kind *stored = &store->kinds[object->kind];
    struct map_slot *slot = must_slot(&stored->by_key, object->key);
    free(slot->pointer);
    slot->pointer = object;
    stored->is_sorted = false;
    stored->was_listed |= !object->proposed;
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
    const char *key; /* copied here, so that sorting does not touch the objects */
    struct object *object;
};

const struct object_list *store_list(struct store *store, enum kind kind)
{
    struct stored_kind *stored = &store->kinds[kind];
    if (stored->is_sorted)
        return &stored->sorted;
    size_t count = 0;
    struct sort_key *keys = must_array(stored->by_key.count, struct sort_key);
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&stored->by_key, &cursor));)
        keys[count++] = (struct sort_key){map_key_pointer(slot), slot->pointer};
    qsort(keys, count, sizeof *keys, text_order);
    must_have_memory(vec_reserve(&stored->sorted, count + 1));
    for (size_t i = 0; i <= count; i++) /* the extra entry is NULL, and ends EACH_OBJECT */
        stored->sorted.at[i] = keys[i].object;
    stored->sorted.count = count;
    stored->is_sorted = true;
    free(keys);
    return &stored->sorted;
}

void store_free(struct store *store)
{
    EACH_OF (struct stored_kind, stored, store->kinds, KIND_COUNT) {
        const struct map_slot *slot;
        for (size_t cursor = 0; (slot = map_next(&stored->by_key, &cursor));)
            free(slot->pointer);
        map_free(&stored->by_key);
        vec_free(&stored->sorted);
    }
}
