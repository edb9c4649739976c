/* Objects by kind and key. All zeros is an empty store. */
#ifndef KUBE_OBJECTS_STORE_H
#define KUBE_OBJECTS_STORE_H

#include "kube/objects/objects.h"

struct object_list {
    struct object **at;
    size_t count, capacity;
};

struct store {
    struct stored_kind {
        struct map by_key;
        struct object_list sorted;
        bool is_sorted;
        bool was_listed;  /* the input shows that this kind was asked for, even if none exist */
        bool was_refused; /* the API server would not list it */
        bool has_page, has_last_page; /* of a list that the API server sent in pages */
    } kinds[KIND_COUNT];
};

/* Takes charge of `object`, and frees the one that it replaces. */
void store_put(struct store *store, struct object *object);
/* Hands the object, if there is one, back to the caller. */
struct object *store_take(struct store *store, enum kind kind, const char *key);
void store_remove(struct store *store, enum kind kind, const char *key);
/* NULL if there is none. */
void *store_get(const struct store *store, enum kind kind, const char *key);
/* By key, so that nothing depends on the order of the input. Lent until the kind changes. */
const struct object_list *store_list(struct store *store, enum kind kind);
void store_free(struct store *store);

static inline bool store_was_listed(const struct store *store, enum kind kind)
{
    return store->kinds[kind].was_listed;
}

/* Whether some may exist that the input could not show. */
static inline bool store_was_refused(const struct store *store, enum kind kind)
{
    return store->kinds[kind].was_refused && !store_was_listed(store, kind);
}

/* Declares `item`, a `type *`, for each object of a kind in turn. */
#define EACH_OBJECT(type, item, store, kind)                                                       \
    for (type **item##_at = (type **)store_list(store, kind)->at, *item;                           \
         item##_at && ((item) = *item##_at); item##_at++)

#endif
