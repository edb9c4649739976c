/* Implements map.h by open addressing with linear probing. The table is at most half full, and has
 * no tombstones. */
#include "base/core/map.h"

#include "base/core/bits.h"
#include "base/core/vec.h"

#include <stdlib.h>

static struct map_slot *probe(const struct map *map, uint64_t key)
{
    size_t i = map_home(map, key);
    while (map->slots[i].key && map->slots[i].key != key)
        i = (i + 1) & (map->capacity - 1);
    return &map->slots[i];
}

bool map_reserve(struct map *map, size_t extra)
{
    size_t want = 2 * (map->count + extra);
    if (want <= map->capacity)
        return true;
    unsigned bits = bits_needed(want < 16 ? 15 : want - 1);
    struct map grown = {.count = map->count, .capacity = (size_t)1 << bits, .shift = 64 - bits};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    array_advise(grown.slots, grown.capacity * sizeof *grown.slots);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key)
            *probe(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

struct map_slot *map_slot(struct map *map, uint64_t key)
{
    struct map_slot *slot = map_find(map, key);
    if (slot || !map_reserve(map, 1))
        return slot;
    slot = probe(map, key);
    slot->key = key;
    map->count++;
    return slot;
}

bool map_put(struct map *map, const void *key, const void *value)
{
    struct map_slot *slot = map_slot(map, MAP_KEY(key));
    if (slot)
        slot->constant = value;
    return slot != NULL;
}

void map_remove(struct map *map, uint64_t key)
{
    const struct map_slot *slot = map_find(map, key);
    if (!slot)
        return;
    size_t mask = map->capacity - 1, hole = (size_t)(slot - map->slots);
    for (size_t i = (hole + 1) & mask; map->slots[i].key; i = (i + 1) & mask) {
        size_t from_home = (i - map_home(map, map->slots[i].key)) & mask;
        if (from_home >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole] = (struct map_slot){0};
    map->count--;
}

struct map_slot *map_next(const struct map *map, size_t *cursor)
{
    while (*cursor < map->capacity)
        if (map->slots[(*cursor)++].key)
            return &map->slots[*cursor - 1];
    return NULL;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
