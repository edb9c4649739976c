/* Implements live_cache_devices.h. */
#include "kube/informer/live_cache_devices.h"

#include "kube/translate/allocations.h"
#include "kube/translate/index.h"
#include "kube/translate/pod_claims.h"
#include "sched/engine/device_grants.h"
#include "sched/plugins/device_claims.h"

enum {
    /* As a grant's `claim_index`: the grant is what the server has, and not a choice of ours. */
    STORED_ALLOCATION = -1
};

static const struct resource_claim *claim_at(const struct kube *kube, const char *key)
{
    return store_get(&kube->store, KIND_RESOURCE_CLAIM, key);
}

static bool is_served_by_a_class(const struct pod *pod)
{
    const struct device_needs *needs = spec_clause(pod->engine.translation->spec, CLAUSE_DEVICES);
    return needs && needs->node_resources;
}

static bool has_extended_claim(struct kube *kube, const struct pod *pod)
{
    return (pod->generated_claims && pod_extended_claim_name(kube, pod)) ||
           (pod->live.is_ours && is_served_by_a_class(pod));
}

bool live_pod_has_claims(struct kube *kube, const struct pod *pod)
{
    return pod->spec->device_claims || has_extended_claim(kube, pod);
}

LIST(char) live_claim_keys(struct kube *kube, const struct pod *pod, bool with_extended)
{
    LIST(struct pod_claim) entries = pod->spec->device_claims;
    size_t begin = list_begin(kube->atoms);
    EACH (i, entries) {
        const char *name = entries[i]->claim
                               ? entries[i]->claim
                               : labels_value(pod->generated_claims, entries[i]->name);
        if (name && *name)
            list_add(kube->atoms, kube_key(kube, pod->object.namespace, name));
    }
    if (with_extended && has_extended_claim(kube, pod))
        list_add(kube->atoms, pod_extended_claim_key(kube, pod));
    return list_end_distinct(kube->atoms, begin);
}

/* Returns the key of the ResourceClaim that one of a task's grants is for, or NULL. */
static const char *claim_key_of(struct kube *kube, const struct pod *pod, const struct grant *grant)
{
    if (!grant->devices || grant->claim)
        return grant->devices ? grant->claim : NULL;
    size_t index = (size_t)grant->devices->claim_index;
    LIST(struct claim_source) sources = pod_claim_sources(kube, pod);
    if (index < list_count(sources))
        return pod_claim_key(kube, pod, index);
    return index == list_count(sources) && is_served_by_a_class(pod) &&
                   !claim_sources_have_extended(sources)
               ? pod_extended_claim_key(kube, pod)
               : NULL;
}

const struct grant *live_grant_for_claim(struct kube *kube, const struct pod *pod, const char *key)
{
    LIST(struct grant) grants = task_grants(kube->cluster, pod->engine.task);
    EACH (i, grants)
        if (claim_key_of(kube, pod, grants[i]) == key)
            return grants[i];
    return NULL;
}

/* Returns the grant of a claim that is allocated or assumed to be, or else NULL. */
static const struct grant *current_grant(const struct live_cache *cache, const char *key)
{
    struct kube *kube = cache->kube;
    const struct resource_claim *claim = claim_at(kube, key);
    if (!claim || !claim->allocation)
        return map_get(&cache->assumed_allocations, key);
    struct grant grant = *allocation_grant(kube, claim);
    struct device_allocation devices = *grant.devices;
    devices.claim_index = STORED_ALLOCATION;
    grant.devices = ATOM_OF(kube->atoms, struct device_allocation, &devices);
    return ATOM_OF(kube->atoms, struct grant, &grant);
}

static LIST(struct grant) grants_of_assumed(struct live_cache *cache, const struct pod *pod,
                                            LIST(struct grant) had)
{
    struct kube *kube = cache->kube;
    size_t begin = list_begin(kube->atoms);
    EACH (i, had) {
        const char *key = claim_key_of(kube, pod, had[i]);
        const struct grant *current = key ? current_grant(cache, key) : NULL;
        if (current || !key || had[i]->devices->claim_index != STORED_ALLOCATION)
            list_add(kube->atoms, current ? current : had[i]);
    }
    return list_end(kube->atoms, begin);
}

LIST(struct grant) live_cache_grants_of(struct live_cache *cache, const struct pod *pod,
                                        LIST(struct grant) had)
{
    struct kube *kube = cache->kube;
    if (pod->live.is_assumed)
        return had ? grants_of_assumed(cache, pod, had) : NULL;
    if (!pod->node || !live_pod_has_claims(kube, pod))
        return NULL;
    LIST(char) keys = live_claim_keys(kube, pod, true);
    size_t begin = list_begin(kube->atoms);
    EACH (i, keys) {
        const struct grant *grant = current_grant(cache, keys[i]);
        if (grant)
            list_add(kube->atoms, grant);
    }
    return list_end(kube->atoms, begin);
}

static bool is_only_for_bound_pods(const struct kube *kube, const struct resource_claim *claim)
{
    EACH (i, claim->reserved_pods) {
        const struct pod *pod = store_get(&kube->store, KIND_POD, claim->reserved_pods[i]);
        if (!pod || !pod->node || pod->live.is_assumed)
            return false;
    }
    return claim->reserved_pods && !claim->other_reservations;
}

static void sync_claim(struct live_cache *cache, const char *key)
{
    struct kube *kube = cache->kube;
    const struct resource_claim *claim = claim_at(kube, key);
    size_t users;
    device_claim_find(kube->cluster, key, &users);
    bool goes_with_its_pods = users && claim && is_only_for_bound_pods(kube, claim);
    must_succeed(device_claim_pin(kube->cluster, key,
                                  goes_with_its_pods ? NULL : current_grant(cache, key)));
    if (!users && claim && claim->allocation && claim->reserved_pods)
        must_slot(&cache->unused_claims, key);
    else
        map_remove(&cache->unused_claims, MAP_KEY(key));
}

void live_cache_sync_claims(struct live_cache *cache, LIST(struct grant) grants)
{
    EACH (i, grants)
        if (grants[i]->devices && grants[i]->claim)
            sync_claim(cache, grants[i]->claim);
}

void live_cache_assume_allocation(struct live_cache *cache, const char *key,
                                  const struct grant *grant)
{
    if (grant)
        must_have_memory(map_put(&cache->assumed_allocations, key, grant));
    else
        map_remove(&cache->assumed_allocations, MAP_KEY(key));
    sync_claim(cache, key);
    cache->generation++;
}

static bool have_pods_gone(const struct kube *kube, const struct resource_claim *claim)
{
    EACH (i, claim->reserved_pods) {
        const struct pod *pod = store_get(&kube->store, KIND_POD, claim->reserved_pods[i]);
        if (pod && !pod->finished && list_has(claim->base.live->reserved_uids, pod->object.uid))
            return false;
    }
    return !claim->other_reservations;
}

bool live_cache_awaits_deallocation(const struct live_cache *cache, const struct pod *pod)
{
    const struct kube *kube = cache->kube;
    if (!pod->live.held_node || !spec_clause(pod->engine.translation->spec, CLAUSE_DEVICES))
        return false;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cache->unused_claims, &cursor));) {
        const char *key = map_key_pointer(slot);
        const char *node = device_claim_find(kube->cluster, key, NULL)->devices->node;
        if ((!node || node == pod->live.held_node) && have_pods_gone(kube, claim_at(kube, key)))
            return true;
    }
    return false;
}

void live_cache_note_device_object(struct live_cache *cache, const struct object *object)
{
    struct kube *kube = cache->kube;
    const struct resource_slice *slice = (const void *)object;
    if (object->kind == KIND_RESOURCE_SLICE && slice->pool)
        must_slot(&cache->changed_pools, slice->pool);
    if (object->kind == KIND_DEVICE_TAINT_RULE)
        must_slot(&cache->changed_pools, kube_any_key(kube, KIND_RESOURCE_SLICE));
    if (object->kind == KIND_RESOURCE_CLAIM)
        sync_claim(cache, object->key);
    if (object->kind == KIND_DEVICE_CLASS)
        live_cache_note_change(cache, kube_any_key(kube, KIND_DEVICE_CLASS));
    if (object->kind == KIND_RESOURCE_CLAIM || object->kind == KIND_DEVICE_CLASS) {
        index_forget_memos(kube);
        live_cache_note_change(cache, object->key);
    }
}

static bool uses_one_of(const struct resource_claim *claim, const struct map *pools)
{
    EACH (i, claim->allocation->results)
        if (map_find(pools, MAP_KEY(claim->allocation->results[i]->pool)))
            return true;
    return false;
}

LIST(char) live_cache_refresh_pools(struct live_cache *cache, bool all)
{
    struct kube *kube = cache->kube;
    if (!all && !cache->changed_pools.count)
        return NULL;
    if (all)
        device_pools_note_all(kube);
    all |=
        map_find(&cache->changed_pools, MAP_KEY(kube_any_key(kube, KIND_RESOURCE_SLICE))) != NULL;
    LIST(char) nodes = device_pools_refresh(kube);
    const struct map *claims = &kube->store.kinds[KIND_RESOURCE_CLAIM].by_key;
    const struct resource_claim *claim;
    for (size_t cursor = 0; (claim = map_next_pointer(claims, &cursor));) {
        if (!claim->allocation || !(all || uses_one_of(claim, &cache->changed_pools)))
            continue;
        sync_claim(cache, claim->base.object.key);
        live_cache_note_change(cache, claim->base.object.key);
        index_forget_memos(kube);
    }
    map_free(&cache->changed_pools);
    cache->generation++;
    return nodes;
}
