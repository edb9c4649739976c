/* Implements the cache's entries, and its list of large tables in order of last use. */
#include "sched/engine/cache.h"

#include "base/core/mix.h"

struct entry {
    struct cache_key key;
    void *object;
    struct entry *same_hash;
};

void **cache_entry(struct cache *cache, struct cache_key key)
{
    uint64_t hash = mix(mix(MAP_KEY(key.creator), MAP_KEY(key.subjects[0])),
                        mix(MAP_KEY(key.subjects[1]), MAP_KEY(key.subjects[2])));
    struct map_slot *slot = map_slot(&cache->entries, hash | 1);
    if (!slot)
        return NULL;
    for (struct entry *entry = slot->pointer; entry; entry = entry->same_hash)
        if (memcmp(&entry->key, &key, sizeof key) == 0)
            return &entry->object;
    struct entry *entry = arena_take(&cache->arena, sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (struct entry){key, NULL, slot->pointer};
    slot->pointer = entry;
    return &entry->object;
}

bool cache_is_over_budget(const struct cache *cache)
{
    return cache->arena.bytes + cache->counter_bytes >
           cache->workspace_bytes + cache->budget_bytes / 2;
}

static void link_newest(struct cache *cache, struct cache_table *table)
{
    table->newer = NULL;
    table->older = cache->newest_table;
    *(table->older ? &table->older->newer : &cache->oldest_table) = table;
    cache->newest_table = table;
    cache->table_bytes += table->bytes;
}

static void unlink_table(struct cache *cache, const struct cache_table *table)
{
    *(table->older ? &table->older->newer : &cache->oldest_table) = table->newer;
    *(table->newer ? &table->newer->older : &cache->newest_table) = table->older;
    cache->table_bytes -= table->bytes;
}

void cache_add_table(struct cache *cache, struct cache_table *table, struct cache_table **owner)
{
    table->owner = owner;
    *owner = table;
    link_newest(cache, table);
}

void cache_touch_table(struct cache *cache, struct cache_table *table, size_t bytes)
{
    unlink_table(cache, table);
    table->bytes = bytes;
    link_newest(cache, table);
    while (cache->table_bytes > cache->table_budget_bytes && cache->oldest_table != table)
        cache_drop_table(cache, cache->oldest_table);
}

void cache_drop_table(struct cache *cache, struct cache_table *table)
{
    unlink_table(cache, table);
    *table->owner = NULL;
    table->release(table);
}
