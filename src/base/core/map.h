/* A hash map from a non-zero word, usually an atom's address, to a pointer or a number.
 *
 * A zeroed map is empty. A map never shrinks, so putting back a key that was removed cannot fail,
 * and rollbacks rely on that. The order of slots depends on addresses, so no result may depend on
 * it. */
#ifndef BASE_CORE_MAP_H
#define BASE_CORE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_slot {
    uint64_t key;
    union {
        void *pointer;
        const void *constant;
        int64_t number;
    };
};

struct map {
    struct map_slot *slots;
    size_t count, capacity;
    unsigned shift;
};

#define MAP_KEY(pointer) ((uint64_t)(uintptr_t)(pointer))

static inline const void *map_key_pointer(const struct map_slot *slot)
{
    return (const void *)(uintptr_t)slot->key; // NOLINT(performance-no-int-to-ptr)
}

static inline size_t map_home(const struct map *map, uint64_t key)
{
    return (size_t)(((key ^ (key >> 17)) * UINT64_C(0x9E3779B97F4A7C15)) >> map->shift);
}

/* Returns the key's slot, or NULL. A slot is valid until the next map_slot() or map_remove(). */
static inline struct map_slot *map_find(const struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    for (size_t i = map_home(map, key); map->slots[i].key; i = (i + 1) & (map->capacity - 1))
        if (map->slots[i].key == key)
            return &map->slots[i];
    return NULL;
}

static inline void *map_get(const struct map *map, const void *key)
{
    const struct map_slot *slot = map_find(map, MAP_KEY(key));
    return slot ? slot->pointer : NULL;
}

/* Makes room for `extra` more keys, so that adding them cannot fail. */
bool map_reserve(struct map *map, size_t extra);
/* Returns the key's slot, which is added with a zero value if the key is new. Returns NULL if
 * memory runs out. */
struct map_slot *map_slot(struct map *map, uint64_t key);
bool map_put(struct map *map, const void *key, const void *value);
void map_remove(struct map *map, uint64_t key);
/* Iterates: returns the next slot in use, or NULL at the end. `*cursor` starts at 0. */
struct map_slot *map_next(const struct map *map, size_t *cursor);
/* Iterates over the values of a map in which each is a pointer other than NULL. */
static inline void *map_next_pointer(const struct map *map, size_t *cursor)
{
    const struct map_slot *slot = map_next(map, cursor);
    return slot ? slot->pointer : NULL;
}
void map_free(struct map *map);

#endif
