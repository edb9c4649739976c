/* The store holds a cluster's objects by kind and key. A store of all zeros is empty. */
#ifndef KUBE_OBJECTS_STORE_H
#define KUBE_OBJECTS_STORE_H

#include "kube/objects/objects.h"

struct object_list {
    struct object **at;
    size_t count, capacity;
};

/* What the list of a kind's objects holds. */
enum list_state {
    LIST_IS_IN_INPUT_ORDER, /* every object, in the order in which they were put */
    LIST_IS_SORTED,
    LIST_IS_STALE,
};

struct object_id {
    enum kind kind;
    const char *key;
};

struct store {
    struct stored_kind {
        struct map by_key;
        struct object_list list;
        enum list_state list_state;
        bool was_listed;  /* the input lists this kind, even if there are no objects */
        bool was_refused; /* the API server would not list it */
        bool has_earlier_page, has_last_page; /* the pages of a list that were seen */
    } kinds[KIND_COUNT];
    /* The dumped objects that were read with an `unknown_value`. They may have been replaced since.
     */
    VEC(struct object_id) unknown_values;
};

/* Takes ownership of `object`, and frees the object that it replaces. */
void store_put(struct store *store, struct object *object);
/* Removes an object and gives it to the caller. Returns NULL if there is none. */
struct object *store_take(struct store *store, enum kind kind, const char *key);
void store_remove(struct store *store, enum kind kind, const char *key);
/* Returns NULL if there is no such object. */
void *store_get(const struct store *store, enum kind kind, const char *key);
/* Says that the key will soon be looked up, so that the lookup need not wait for memory. */
void store_prefetch(const struct store *store, enum kind kind, const char *key);
/* Returns a kind's objects sorted by key, so that nothing depends on the order of the input. The
 * list is valid until an object of that kind is added or removed. */
const struct object_list *store_list(struct store *store, enum kind kind);
void store_free(struct store *store);

/* Returns whether the input covers this kind, so that an object missing from the store does not
 * exist. */
static inline bool store_was_listed(const struct store *store, enum kind kind)
{
    return store->kinds[kind].was_listed;
}

/* Returns whether the API server refused to list the kind, so that unseen objects may exist. */
static inline bool store_was_refused(const struct store *store, enum kind kind)
{
    return store->kinds[kind].was_refused && !store_was_listed(store, kind);
}

/* Loops over the objects of a kind in the order of their keys. It declares `item`, a `type *`. */
#define EACH_OBJECT(type, item, store, kind)                                                       \
    for (type **item##_at = (type **)store_list(store, kind)->at, *item;                           \
         item##_at && ((item) = *item##_at); item##_at++)

#endif
