/* Marks the atoms that a live cluster still uses, and runs the collector. Indexes and memos are not
 * marked; they are rebuilt afterwards. */
#include "kube/informer/live_cache.h"

#include "kube/translate/index.h"

enum {
    MIN_ATOM_GROWTH = 50000 /* between two collections */
};

void live_cache_collect(struct live_cache *cache)
{
    struct kube *kube = cache->kube;
    kube_mark_atoms(kube);
    atom_mark_keys(&cache->changed);
    atom_mark_keys(&cache->stale_pdb_namespaces);
    atom_mark_keys(&cache->changed_pools);
    const struct grant *grant;
    for (size_t cursor = 0; (grant = map_next_pointer(&cache->assumed_allocations, &cursor));)
        atom_mark(grant);
    if (cache->hooks.mark)
        cache->hooks.mark(cache->hooks.context);
    cluster_collect(kube->cluster);
    index_rebuild(kube);
    cache->collect_at = kube->atoms->count + kube->atoms->count / 2 + MIN_ATOM_GROWTH;
}
