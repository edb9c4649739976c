/* Marks the atoms that a live cluster still uses, and runs the collector. Indexes and memos are not
 * marked; they are rebuilt afterwards. */
#include "kube/informer/live_cache.h"

#include "kube/translate/index.h"

enum {
    MIN_ATOM_GROWTH = 50000 /* between two collections */
};

static void mark_keys(const struct map *map)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(map, &cursor));)
        atom_mark(map_key_pointer(slot));
}

void live_cache_collect(struct live_cache *cache)
{
    struct kube *kube = cache->kube;
    kube_mark_atoms(kube);
    mark_keys(&cache->changed);
    mark_keys(&cache->stale_pdb_namespaces);
    if (cache->hooks.mark)
        cache->hooks.mark(cache->hooks.context);
    cluster_collect(kube->cluster);
    index_rebuild(kube);
    cache->collect_at = kube->atoms->count + kube->atoms->count / 2 + MIN_ATOM_GROWTH;
}
