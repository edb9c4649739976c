/* Computes node values, and keeps them up to date as nodes change. */
#include "sched/engine/node_values.h"

struct cached_values {
    struct node_values values;
    struct cached_values *older;
    const struct values_source *source;
    const void *subject;
    uint32_t nonzero_count;
    int32_t column[];
};

const struct node_values *node_values_get(struct cluster *cluster,
                                          const struct values_source *source, const void *subject)
{
    struct cache *cache = &cluster->cache;
    void **entry = cache_entry(cache, (struct cache_key){source, {subject}});
    if (!entry || *entry)
        return entry ? *entry : NULL;
    node_id slots = cluster_slot_count(cluster);
    struct cached_values *cached =
        arena_array(&cache->arena, 1, sizeof *cached + slots * sizeof *cached->column);
    if (!cached || !source->fill(cluster, subject, cached->column))
        return NULL;
    int32_t lowest = 0, highest = 0;
    uint32_t nonzero_count = 0;
    for (node_id node = 0; node < slots; node++) {
        lowest = cached->column[node] < lowest ? cached->column[node] : lowest;
        highest = cached->column[node] > highest ? cached->column[node] : highest;
        nonzero_count += cached->column[node] != 0;
    }
    *cached = (struct cached_values){{nonzero_count ? cached->column : NULL, lowest, highest},
                                     cache->newest_values,
                                     source,
                                     subject,
                                     nonzero_count};
    cache->newest_values = cached;
    return *entry = &cached->values;
}

bool node_values_update_node(struct cluster *cluster, node_id node)
{
    const struct node_def *def = cluster->nodes[node].def;
    bool holds = true;
    for (struct cached_values *cached = cluster->cache.newest_values; cached;
         cached = cached->older) {
        int32_t value = def ? cached->source->value_of(cached->subject, def->labels) : 0;
        cached->nonzero_count += (uint32_t)((value != 0) - (cached->column[node] != 0));
        cached->column[node] = value;
        struct node_values old = cached->values;
        cached->values = (struct node_values){cached->nonzero_count ? cached->column : NULL,
                                              value < old.lowest ? value : old.lowest,
                                              value > old.highest ? value : old.highest};
        holds &= old.of == cached->values.of && value >= old.lowest && value <= old.highest;
        cluster->cache.unused_updates++;
    }
    return holds;
}
