/* Marks the atoms that a live cluster still uses, and runs the collector. Indexes and memos are not
 * marked; they are rebuilt afterwards. */
#include "kube/informer/live_cache.h"

#include "kube/objects/batch_hooks.h"
#include "kube/objects/index.h"
#include "kube/objects/kinds.h"
#include "sched/queue/sjf.h"

enum {
    MIN_ATOM_GROWTH = 50000 /* between two collections */
};

static void mark_all(const void *array, size_t count)
{
    for (size_t i = 0; i < count; i++)
        atom_mark(((const void *const *)array)[i]);
}

static void mark_keys(const struct map *map)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(map, &cursor));)
        atom_mark(map_key_pointer(slot));
}

static void mark_objects(const struct store *store, enum kind kind)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&store->kinds[kind].by_key, &cursor));) {
        const struct object *object = slot->pointer;
        mark_all(object, offsetof(struct object, version) / sizeof(void *));
        mark_all(object + 1, kind_info(kind)->atom_count);
    }
}

void live_cache_collect(struct live_cache *cache)
{
    struct kube *kube = cache->kube;
    if (kube->extension)
        kube->extension->collect(kube->extension);
    queue_mark_atoms(&kube->share.root);
    sjf_mark_atoms(&kube->share);
    mark_keys(&kube->loads);
    atom_mark(kube->load_label);
    for (enum kind kind = KIND_POD; kind < KIND_COUNT; kind++)
        mark_objects(&kube->store, kind);
    EACH_IN (i, &kube->profiles)
        mark_all(&kube->profiles.at[i],
                 offsetof(struct kube_profile, spreads_are_built_in) / sizeof(void *));
    mark_all(&kube->names, sizeof kube->names / sizeof(void *));
    mark_all(kube->unsure_terms.at, kube->unsure_terms.count);
    atom_mark(kube->match_nothing);
    atom_mark(kube->score_defaults);
    mark_keys(&kube->limited_drivers);
    mark_keys(&cache->changed);
    mark_keys(&cache->stale_pdb_namespaces);
    if (cache->hooks.mark)
        cache->hooks.mark(cache->hooks.context);
    cluster_collect(kube->cluster);
    index_rebuild(kube);
    cache->collect_at = kube->atoms->count + kube->atoms->count / 2 + MIN_ATOM_GROWTH;
}
