/* Empties the cache. This file knows every module that keeps data there, and those modules use
 * only cache.c. */
#include "sched/engine/cache.h"
#include "sched/engine/device_inventory.h"
#include "sched/engine/search.h"

void cache_clear(struct cache *cache)
{
    if (!cache->arena.bytes)
        return;
    while (cache->newest_table)
        cache_drop_table(cache, cache->newest_table);
    search_forget_classes(cache->search);
    counters_free(cache);
    if (cache->devices)
        arena_free(&cache->devices->scratch);
    cache->devices = NULL;
    map_free(&cache->entries);
    arena_free(&cache->arena);
    cache->workspace = NULL;
    cache->newest_set = NULL;
    cache->newest_values = NULL;
    cache->reads_node_definitions = false;
    cache->unused_updates = 0;
    cache->is_invalid = false;
    cache->clears++;
    cache->generation++;
}

void cache_free(struct cache *cache)
{
    cache_clear(cache);
    search_free(cache->search);
    cache->search = NULL;
    map_free(&cache->entries);
}
