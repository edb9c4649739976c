/* Applies a change to an object of each kind: it updates the store, the indexes and the engine's
 * nodes, and notes which pods have become stale. */
#include "kube/informer/live_cache.h"

#include "kube/informer/live_cache_devices.h"
#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"
#include "kube/objects/read.h"
#include "kube/translate/batch_hooks.h"
#include "kube/translate/card_pools.h"
#include "kube/translate/device_pools.h"
#include "kube/translate/index.h"

void live_cache_init(struct live_cache *cache, struct kube *kube, struct live_cache_hooks hooks)
{
    *cache = (struct live_cache){.kube = kube, .hooks = hooks};
    kube->input.cards.is_live = true;
    EACH_WATCHED_KIND (kind)
        kube->store.kinds[*kind].was_listed = true;
}

void live_cache_free(struct live_cache *cache)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cache->dependents, &cursor));) {
        map_free(slot->pointer);
        free(slot->pointer);
    }
    map_free(&cache->dependents);
    map_free(&cache->changed);
    map_free(&cache->stale_pdb_namespaces);
    map_free(&cache->namespaces);
    map_free(&cache->assumed_allocations);
    map_free(&cache->unused_claims);
    map_free(&cache->changed_pools);
}

/* Removes a node from the engine. Its pods have no tasks until a node of that name comes back. */
static void remove_node(struct live_cache *cache, node_id node)
{
    struct cluster *cluster = cache->kube->cluster;
    struct pod_list pods = {0};
    EACH_TASK_ON (id, cluster, node)
        must_push(&pods, kube_pod_of_task(cache->kube, id));
    for (task_id id; (id = cluster->nodes[node].first_holder) != NO_TASK;) {
        if (kube_pod_of_task(cache->kube, id))
            must_push(&pods, kube_pod_of_task(cache->kube, id));
        must_succeed(task_hold(cluster, id, NO_NODE, 0));
    }
    EACH_IN (i, &pods)
        live_cache_drop_pod(cache, pods.at[i]);
    must_succeed(node_remove(cluster, node));
    EACH_IN (i, &pods) {
        live_cache_sync_pod(cache, pods.at[i]);
        if (pods.at[i]->live.is_ours && cache->hooks.pod_refreshed)
            cache->hooks.pod_refreshed(cache->hooks.context, pods.at[i]);
    }
    vec_free(&pods);
}

/* Reads the cards of the node's pods again. */
static void sync_pods_on(struct live_cache *cache, node_id node)
{
    struct pod_list pods = {0};
    EACH_TASK_ON (id, cache->kube->cluster, node)
        must_push(&pods, kube_pod_of_task(cache->kube, id));
    EACH_IN (i, &pods)
        live_cache_sync_pod(cache, pods.at[i]);
    vec_free(&pods);
}

void live_cache_sync_node(struct live_cache *cache, const char *name)
{
    struct kube *kube = cache->kube;
    struct kube_node *node = store_get(&kube->store, KIND_NODE, name);
    node_id id = node_find(kube->cluster, name);
    size_t known = kube->cluster->resources.count;
    LIST(struct device) cards = id == NO_NODE ? NULL : cards_on(kube->cluster, id);
    stow_error err;
    if (!node && id != NO_NODE)
        remove_node(cache, id);
    if (node && kube_put_node(kube, node, &err) != STOW_OK) {
        cluster_forget_resources(kube->cluster, known);
        live_cache_mark_unreadable(cache, &node->object, err.message);
        must_succeed(kube_put_node(kube, node, NULL));
    }
    for (; known < kube->cluster->resources.count; known++) {
        index_forget_memos(kube);
        live_cache_note_change(cache, kube->cluster->resources.at[known]->name);
    }
    if (id == NO_NODE)
        live_cache_note_change(cache, name);
    else if (node && cards != cards_on(kube->cluster, id))
        sync_pods_on(cache, id);
}

void live_cache_sync_all(struct live_cache *cache)
{
    struct kube *kube = cache->kube;
    index_forget_memos(kube);
    live_cache_refresh_pools(cache, true);
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE)
        live_cache_sync_node(cache, node->object.key);
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        batch_hooks_count_finished(kube, pod, -1);
        batch_hooks_count_finished(kube, pod, 1);
        live_cache_sync_pod(cache, pod);
        if (pod->live.is_ours && cache->hooks.pod_refreshed)
            cache->hooks.pod_refreshed(cache->hooks.context, pod);
    }
    cache->generation++;
}

void live_cache_refresh(struct live_cache *cache)
{
    bool has_new_gates = cache->seen_gates != cache->kube->version.seen_gates;
    cache->seen_gates = cache->kube->version.seen_gates;
    bool has_new_hami = cache->has_hami_nodes != cache->kube->input.cards.has_hami_nodes;
    cache->has_hami_nodes = cache->kube->input.cards.has_hami_nodes;
    if ((has_new_gates && kube_settle_version(cache->kube)) || has_new_hami)
        live_cache_sync_all(cache);
    LIST(char) nodes = live_cache_refresh_pools(cache, false);
    EACH (i, nodes)
        live_cache_sync_node(cache, nodes[i]);
    live_cache_refresh_pods(cache);
}

static void sync_nodes_attached_to(struct live_cache *cache, const char *volume)
{
    LIST(char) keys = map_get(&cache->kube->index->attachments_by_volume, volume);
    EACH (i, keys) {
        const struct volume_attachment *attachment =
            store_get(&cache->kube->store, KIND_VOLUME_ATTACHMENT, keys[i]);
        live_cache_sync_node(cache, attachment->node);
    }
}

static void note_namespaces_changed(struct live_cache *cache)
{
    index_forget_memos(cache->kube);
    /* Translating the pods that select namespaces fills this list again. */
    cache->kube->translate->unsure_terms.count = 0;
    live_cache_note_change(cache, kube_any_key(cache->kube, KIND_NAMESPACE));
}

static void count_pod_in(struct live_cache *cache, const char *name)
{
    bool is_known = map_find(&cache->namespaces, MAP_KEY(name));
    must_slot(&cache->namespaces, name)->number++;
    if (is_known)
        return;
    must_push(&cache->kube->index->namespaces, name);
    const char **at = cache->kube->index->namespaces.at;
    for (size_t i = cache->kube->index->namespaces.count - 1; i && strcmp(at[i - 1], name) > 0;
         i--) {
        at[i] = at[i - 1];
        at[i - 1] = name;
    }
    note_namespaces_changed(cache);
}

/* Forgets a namespace once it has no pods and no Namespace object. */
static void forget_namespace_if_gone(struct live_cache *cache, const char *name)
{
    struct kube *kube = cache->kube;
    const struct map_slot *pods = map_find(&cache->namespaces, MAP_KEY(name));
    if (!pods || pods->number || store_get(&kube->store, KIND_NAMESPACE, name))
        return;
    map_remove(&cache->namespaces, MAP_KEY(name));
    size_t kept = 0;
    EACH_IN (i, &kube->index->namespaces)
        if (kube->index->namespaces.at[i] != name)
            kube->index->namespaces.at[kept++] = kube->index->namespaces.at[i];
    kube->index->namespaces.count = kept;
    note_namespaces_changed(cache);
}

/* Hands the old version's task to the new version. If the labels differ, the task is dropped. */
static void move_task(struct live_cache *cache, struct pod *old, struct pod *fresh)
{
    if (old->labels != fresh->labels)
        live_cache_drop_pod(cache, old);
    fresh->engine.task = old->engine.task;
    fresh->engine.translation = old->engine.translation;
    fresh->live.dependencies = old->live.dependencies;
    if (fresh->engine.task != NO_TASK)
        cache->kube->build->pod_of_task.at[fresh->engine.task] = fresh;
}

/* Adds, updates or removes a pod. Either version may be NULL; if both are given, they have the same
 * UID. */
static void replace_pod(struct live_cache *cache, struct pod *old, struct pod *fresh)
{
    if (!old)
        count_pod_in(cache, fresh->object.namespace);
    if (old && fresh) {
        fresh->live.is_ours = old->live.is_ours;
        fresh->live.is_in_pending_queue = old->live.is_in_pending_queue;
        fresh->live.is_being_evicted = old->live.is_being_evicted;
        fresh->live.held_node = old->live.held_node;
    }
    if (cache->hooks.pod_changes)
        cache->hooks.pod_changes(cache->hooks.context, old, fresh);
    batch_hooks_count_finished(cache->kube, old, -1);
    batch_hooks_count_finished(cache->kube, fresh, 1);
    if (!fresh) {
        must_slot(&cache->namespaces, old->object.namespace)->number--;
        forget_namespace_if_gone(cache, old->object.namespace);
        live_cache_drop_pod(cache, old);
        store_remove(&cache->kube->store, KIND_POD, old->object.key);
        return;
    }
    if (old)
        move_task(cache, old, fresh);
    store_put(&cache->kube->store, &fresh->object);
    live_cache_sync_pod(cache, fresh);
}

/* Updates the nodes that depend on `object`, and makes its dependent pods stale. `object` is a
 * version that has just been added or removed. */
static void notify_dependents(struct live_cache *cache, const struct object *object, bool was_added)
{
    struct kube *kube = cache->kube;
    const struct volume *volume = (const void *)object;
    if (kind_has(object->kind, KIND_IS_FOR_DEVICES)) {
        live_cache_note_device_object(cache, object);
        return;
    }
    switch (object->kind) {
    case KIND_NODE:
    case KIND_CSI_NODE:
        live_cache_sync_node(cache, object->key);
        return;
    case KIND_VOLUME_ATTACHMENT:
        live_cache_sync_node(cache, ((const struct volume_attachment *)object)->node);
        return;
    case KIND_NAMESPACE:
        forget_namespace_if_gone(cache, object->key);
        note_namespaces_changed(cache);
        return;
    case KIND_DISRUPTION_BUDGET:
    case KIND_RESOURCE_QUOTA:
    case KIND_JOB:
    case KIND_VOLCANO_GROUP:
    case KIND_COSCHEDULING_GROUP:
    case KIND_NATIVE_GROUP:
    case KIND_QUEUE:
    case KIND_HYPER_NODE:
        return;
    case KIND_SERVICE:
    case KIND_REPLICA_SET:
    case KIND_REPLICATION_CONTROLLER:
    case KIND_STATEFUL_SET:
        live_cache_note_change(cache, kube_any_key(kube, KIND_SERVICE));
        return;
    case KIND_VOLUME:
        sync_nodes_attached_to(cache, object->key);
        /* The loss of an unbound volume helps no pod, and each pod is synced before it is tried. */
        if (volume->claim || was_added)
            live_cache_note_change(cache,
                                   volume->claim ? volume->claim : kube_any_key(kube, KIND_VOLUME));
        break;
    case KIND_STORAGE_CAPACITY:
        live_cache_note_change(cache, kube_any_key(kube, KIND_STORAGE_CAPACITY));
        break;
    default:
        break;
    }
    index_forget_memos(kube);
    live_cache_note_change(cache, object->key);
}

static bool covers_same_pods(const struct disruption_budget *a, const struct disruption_budget *b)
{
    return a && b && a->pods == b->pods && a->disrupted == b->disrupted;
}

static void note_new_limits(struct live_cache *cache, const struct csi_node *node)
{
    EACH (i, node->limits) {
        if (!map_get(&cache->kube->index->limited_drivers, node->limits[i]->driver)) {
            index_forget_memos(cache->kube);
            live_cache_note_change(cache, node->limits[i]->driver);
        }
    }
}

/* Adds, updates or removes an object that is not a pod. Either version may be NULL. */
static void replace_other(struct live_cache *cache, struct object *old, struct object *fresh)
{
    struct kube *kube = cache->kube;
    const struct object *any = fresh ? fresh : old;
    if (any->kind == KIND_DISRUPTION_BUDGET && !covers_same_pods((void *)old, (void *)fresh))
        must_slot(&cache->stale_pdb_namespaces, any->namespace);
    if (fresh && fresh->kind == KIND_CSI_NODE)
        note_new_limits(cache, (const struct csi_node *)fresh);
    if (old) {
        index_remove(kube, old);
        device_pools_note(kube, old, false);
        store_take(&kube->store, old->kind, old->key);
    }
    if (fresh) {
        store_put(&kube->store, fresh);
        index_add(kube, fresh);
        device_pools_note(kube, fresh, true);
        notify_dependents(cache, fresh, true);
    }
    if (old)
        notify_dependents(cache, old, false);
    batch_hooks_object_changed(kube, any->kind, any->key);
    free(old);
    cache->generation++;
}

static void replace(struct live_cache *cache, struct object *old, struct object *fresh)
{
    if (!old && !fresh)
        return;
    if ((old ? old : fresh)->kind != KIND_POD) {
        replace_other(cache, old, fresh);
    } else if (old && fresh && old->uid != fresh->uid) {
        replace_pod(cache, (struct pod *)old, NULL);
        replace_pod(cache, NULL, (struct pod *)fresh);
    } else {
        replace_pod(cache, (struct pod *)old, (struct pod *)fresh);
    }
}

/* Returns whether the versions are equal in all that scheduling reads. Most updates only change a
 * status. Equal atoms have equal addresses, so memcmp() is enough. */
static bool is_unchanged(const struct object *old, const struct object *fresh)
{
    if (old->uid != fresh->uid || old->is_unreadable || fresh->is_unreadable)
        return false;
    if (old->kind == KIND_POD)
        return old->version == fresh->version;
    return old->terminating == fresh->terminating && old->annotations == fresh->annotations &&
           memcmp(old + 1, fresh + 1, kind_info(old->kind)->size - sizeof *old) == 0;
}

/* Handles a node's update if it only lists other images, as after each pull. Images affect only
 * scores, so no waiting pod needs another look. */
static bool update_images(struct live_cache *cache, struct object *old, const struct object *fresh)
{
    if (old->kind != KIND_NODE)
        return false;
    struct kube_node *node = (struct kube_node *)old;
    LIST(struct image) old_images = node->images;
    node->images = ((const struct kube_node *)fresh)->images;
    if (!is_unchanged(old, fresh)) {
        node->images = old_images;
        return false;
    }
    live_cache_sync_node(cache, old->key);
    return true;
}

uint64_t live_cache_apply(struct live_cache *cache, enum kind kind, const struct doc *doc,
                          bool deleted)
{
    struct kube *kube = cache->kube;
    stow_error err;
    /* In these kinds, an unknown value is read in a way that makes no wrong binding. */
    bool allows_unknown = kind == KIND_POD || kind == KIND_NODE || kind == KIND_DISRUPTION_BUDGET ||
                          kind == KIND_PRIORITY_CLASS || kind_is_workload(kind);
    struct reader r = {kube, kube->atoms, NULL, &err, .allows_unknown_values = allows_unknown};
    struct object *fresh = read_object(&r, doc, kind, NULL, false, NULL);
    struct object *old = store_get(&kube->store, kind, fresh->key);
    uint64_t version = fresh->version;
    fresh->uid = field_text(&r, field_map(&r, doc, "metadata"), "uid");
    bool is_for_devices = kind_has(kind, KIND_IS_FOR_DEVICES);
    if (is_for_devices)
        read_live_device_fields(&r, doc, (struct device_object *)fresh);
    if (r.failed && !deleted)
        live_cache_mark_unreadable(cache, fresh, err.message);
    else if (is_for_devices && fresh->is_unreadable && !deleted)
        live_cache_mark_unreadable(cache, fresh, ((struct device_object *)fresh)->unmodelled);
    /* Unreadable objects of these kinds are kept, and flagged. Any other is dropped, which is safe
     * because a pod that needs it then waits. */
    bool is_kept = !r.failed || kind == KIND_POD || kind == KIND_NODE || kind == KIND_CSI_NODE ||
                   kind_is_crd(kind) || is_for_devices;
    if (old && !deleted && !is_kept &&
        (kind == KIND_VOLUME_ATTACHMENT || kind == KIND_DISRUPTION_BUDGET)) {
        old->awaits_relist = false; /* these only restrict, so keep the last good version */
        free(fresh);
    } else if (deleted || !is_kept) {
        free(fresh);
        replace(cache, old, NULL);
    } else if (old && (is_unchanged(old, fresh) || update_images(cache, old, fresh))) {
        old->version = version;
        old->awaits_relist = false;
        free(fresh);
    } else {
        replace(cache, old, fresh);
    }
    return version;
}

void live_cache_begin_list(struct live_cache *cache, enum kind kind)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cache->kube->store.kinds[kind].by_key, &cursor));)
        ((struct object *)slot->pointer)->awaits_relist = true;
}

void live_cache_end_list(struct live_cache *cache, enum kind kind)
{
    struct object_list gone = {0};
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cache->kube->store.kinds[kind].by_key, &cursor));)
        if (((const struct object *)slot->pointer)->awaits_relist)
            must_push(&gone, slot->pointer);
    EACH_IN (i, &gone)
        replace(cache, gone.at[i], NULL);
    vec_free(&gone);
}
