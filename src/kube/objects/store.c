/* Each kind has a hash map, and a sorted list that is rebuilt when it is needed after a change. The
 * first list is sorted from the order of the input, which the API server has usually sorted. */
#include "kube/objects/store.h"

#include <endian.h>

void store_put(struct store *store, struct object *object)
{
    struct stored_kind *stored = &store->kinds[object->kind];
    struct map_slot *slot = must_slot(&stored->by_key, object->key);
    if (stored->list_state == LIST_IS_IN_INPUT_ORDER && !slot->pointer)
        must_push(&stored->list, object);
    else
        stored->list_state = LIST_IS_STALE;
    free(slot->pointer);
    slot->pointer = object;
    stored->was_listed |= !object->proposed;
}

struct object *store_take(struct store *store, enum kind kind, const char *key)
{
    struct object *object = store_get(store, kind, key);
    map_remove(&store->kinds[kind].by_key, MAP_KEY(key));
    store->kinds[kind].list_state = LIST_IS_STALE;
    return object;
}

void store_prefetch(const struct store *store, enum kind kind, const char *key)
{
    const struct map *by_key = &store->kinds[kind].by_key;
    if (by_key->count)
        __builtin_prefetch(&by_key->slots[map_home(by_key, MAP_KEY(key))]);
}

void store_remove(struct store *store, enum kind kind, const char *key)
{
    free(store_take(store, kind, key));
}

void *store_get(const struct store *store, enum kind kind, const char *key)
{
    return kind != KIND_OTHER ? map_get(&store->kinds[kind].by_key, key) : NULL;
}

/* An object with the first bytes of its key, as numbers. Most comparisons need no more, and so do
 * not wait for memory. */
struct sort_key {
    uint64_t prefix[2];
    const char *key;
    struct object *object;
};

static struct sort_key sort_key_of(struct object *object)
{
    struct sort_key made = {.key = object->key, .object = object};
    size_t size = atom_size(object->key);
    memcpy(made.prefix, object->key, size < sizeof made.prefix ? size : sizeof made.prefix);
    for (size_t i = 0; i < COUNT_OF(made.prefix); i++)
        made.prefix[i] = be64toh(made.prefix[i]);
    return made;
}

static int compare_keys(const void *left, const void *right)
{
    const struct sort_key *a = left, *b = right;
    for (size_t i = 0; i < COUNT_OF(a->prefix); i++)
        if (a->prefix[i] != b->prefix[i])
            return ORDER(a->prefix[i], b->prefix[i]);
    return strcmp(a->key, b->key);
}

static void sort_by_key(struct object_list *list)
{
    struct sort_key *keys = must_array(list->count, struct sort_key);
    bool is_sorted = true;
    EACH_IN (i, list) {
        keys[i] = sort_key_of(list->at[i]);
        is_sorted = is_sorted && (!i || compare_keys(&keys[i - 1], &keys[i]) < 0);
    }
    if (!is_sorted)
        qsort(keys, list->count, sizeof *keys, compare_keys);
    EACH_IN (i, list)
        list->at[i] = keys[i].object;
    free(keys);
}

const struct object_list *store_list(struct store *store, enum kind kind)
{
    struct stored_kind *stored = &store->kinds[kind];
    struct object_list *list = &stored->list;
    if (stored->list_state == LIST_IS_SORTED)
        return list;
    must_have_memory(vec_reserve(list, stored->by_key.count + 1));
    if (stored->list_state == LIST_IS_STALE) {
        list->count = 0;
        struct object *object;
        for (size_t cursor = 0; (object = map_next_pointer(&stored->by_key, &cursor));)
            vec_put(list, object);
    }
    sort_by_key(list);
    list->at[list->count] = NULL; /* which ends EACH_OBJECT */
    stored->list_state = LIST_IS_SORTED;
    return list;
}

void store_free(struct store *store)
{
    vec_free(&store->unknown_values);
    EACH_OF (struct stored_kind, stored, store->kinds, KIND_COUNT) {
        const struct map_slot *slot;
        for (size_t cursor = 0; (slot = map_next(&stored->by_key, &cursor));)
            free(slot->pointer);
        map_free(&stored->by_key);
        vec_free(&stored->list);
    }
}
