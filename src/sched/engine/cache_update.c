/* Takes a node out of the cached data under its old definition, and puts it back under the new. */
#include "sched/engine/cache_update.h"

#include "sched/engine/counter.h"
#include "sched/engine/node_values.h"
#include "sched/engine/nodeset.h"
#include "sched/engine/search.h"

enum {
    /* Building a cached object costs about as much as updating one this many times. */
    UPDATES_PER_REBUILD = 64
};

void cache_before_node_change(struct cluster *cluster, node_id node, enum node_change change)
{
    struct cache *cache = &cluster->cache;
    if (change == CHANGE_OF_IMAGES)
        return;
    if (cache->reads_node_definitions ||
        cache->unused_updates > UPDATES_PER_REBUILD * cache->entries.count)
        cache_clear(cache);
    if (cache->search) {
        search_forget_classes(cache->search);
        search_free(cache->search);
        cache->search = NULL;
    }
    if (change == CHANGE_OF_LABELS)
        counters_update_node(cluster, node, -1);
}

void cache_after_node_change(struct cluster *cluster, node_id node, enum node_change change,
                             enum topology_change topologies)
{
    struct cache *cache = &cluster->cache;
    cache->node_updates++;
    cache->generation += change != CHANGE_OF_IMAGES;
    if (topologies == TOPOLOGY_BREAKS_COUNTERS)
        cache_clear(cache);
    if (change != CHANGE_OF_LABELS)
        return;
    bool sets_hold = nodesets_update_node(cluster, node);
    bool values_hold = node_values_update_node(cluster, node);
    counters_update_node(cluster, node, 1);
    if (!sets_hold || !values_hold || topologies == TOPOLOGY_CHANGES_SHAPE)
        cache->classes_outdated_at = cache->node_updates;
}
