/* What a change to an object of each kind does. */
#include "kube/informer/live_cache.h"

#include "kube/objects/batch_hooks.h"
#include "kube/objects/index.h"
#include "kube/objects/kinds.h"
#include "kube/objects/read.h"

void live_cache_init(struct live_cache *f, struct kube *kube, struct live_cache_hooks hooks)
{
    *f = (struct live_cache){.kube = kube, .hooks = hooks};
    EACH_WATCHED_KIND(kind)
    kube->store.kinds[*kind].was_listed = true;
}

void live_cache_free(struct live_cache *f)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&f->readers, &cursor));) {
        map_free(slot->pointer);
        free(slot->pointer);
    }
    map_free(&f->readers);
    map_free(&f->changed);
    map_free(&f->stale_pdb_namespaces);
    map_free(&f->namespaces);
}

void live_cache_mark_unreadable(struct live_cache *f, struct object *object, const char *cause)
{
    object->is_unreadable = true;
    if (object->kind == KIND_POD) {
        struct pod *pod = (struct pod *)object;
        pod->spec = pod_spec_make(
            f->kube->atoms,
            &(struct pod_spec){
                .terms = pod->spec->terms,
                .gates = pod->spec->gates,
                .scheduler = pod->spec->scheduler,
                .unmodelled = atom_format(f->kube->atoms, "cannot be read: %s", cause),
                .priority = INT32_MAX,
                .fills_node = true,
            });
    }
    if (f->hooks.unreadable)
        f->hooks.unreadable(f->hooks.context, object, cause);
}

/* Its pods have no task until a node of that name comes back. */
static void remove_node(struct live_cache *f, node_id node)
{
    struct cluster *cluster = f->kube->cluster;
    struct pod_list pods = {0};
    EACH_TASK_ON (id, cluster, node)
        must_push(&pods, kube_pod_of_task(f->kube, id));
    for (task_id id; (id = cluster->nodes[node].first_holder) != NO_TASK;) {
        if (kube_pod_of_task(f->kube, id))
            must_push(&pods, kube_pod_of_task(f->kube, id));
        must_succeed(task_hold(cluster, id, NO_NODE, 0));
    }
    EACH_IN (i, &pods)
        live_cache_drop_pod(f, pods.at[i]);
    must_succeed(node_remove(cluster, node));
    EACH_IN (i, &pods) {
        live_cache_sync_pod(f, pods.at[i]);
        if (pods.at[i]->is_adopted && f->hooks.pod_refreshed)
            f->hooks.pod_refreshed(f->hooks.context, pods.at[i]);
    }
    vec_free(&pods);
}

void live_cache_sync_node(struct live_cache *f, const char *name)
{
    struct kube *kube = f->kube;
    struct kube_node *node = store_get(&kube->store, KIND_NODE, name);
    node_id id = node_find(kube->cluster, name);
    size_t known = kube->cluster->resources.count;
    stow_error err;
    if (!node && id != NO_NODE)
        remove_node(f, id);
    if (node && kube_put_node(kube, node, &err) != STOW_OK) {
        cluster_forget_resources(kube->cluster, known);
        live_cache_mark_unreadable(f, &node->object, err.message);
        must_succeed(kube_put_node(kube, node, NULL));
    }
    for (; known < kube->cluster->resources.count; known++) {
        index_forget_memos(kube);
        live_cache_note_change(f, kube->cluster->resources.at[known]->name);
    }
    if (id == NO_NODE)
        live_cache_note_change(f, name);
}

static void sync_nodes_attached_to(struct live_cache *f, const char *volume)
{
    LIST(char) keys = map_get(&f->kube->attachments_by_volume, volume);
    EACH (i, keys) {
        const struct volume_attachment *attachment =
            store_get(&f->kube->store, KIND_VOLUME_ATTACHMENT, keys[i]);
        live_cache_sync_node(f, attachment->node);
    }
}

static void note_namespaces_changed(struct live_cache *f)
{
    index_forget_memos(f->kube);
    f->kube->unsure_terms.count = 0; /* their owners read the namespaces, and will say so again */
    live_cache_note_change(f, kube_any_key(f->kube, KIND_NAMESPACE));
}

static void count_pod_in(struct live_cache *f, const char *name)
{
    bool is_known = map_find(&f->namespaces, MAP_KEY(name));
    must_slot(&f->namespaces, name)->number++;
    if (is_known)
        return;
    must_push(&f->kube->namespaces, name);
    const char **at = f->kube->namespaces.at;
    for (size_t i = f->kube->namespaces.count - 1; i && strcmp(at[i - 1], name) > 0; i--) {
        at[i] = at[i - 1];
        at[i - 1] = name;
    }
    note_namespaces_changed(f);
}

/* A namespace is forgotten when neither a pod nor its own object is left. */
static void forget_namespace_if_gone(struct live_cache *f, const char *name)
{
    struct kube *kube = f->kube;
    const struct map_slot *pods = map_find(&f->namespaces, MAP_KEY(name));
    if (!pods || pods->number || store_get(&kube->store, KIND_NAMESPACE, name))
        return;
    map_remove(&f->namespaces, MAP_KEY(name));
    size_t kept = 0;
    EACH_IN (i, &kube->namespaces)
        if (kube->namespaces.at[i] != name)
            kube->namespaces.at[kept++] = kube->namespaces.at[i];
    kube->namespaces.count = kept;
    note_namespaces_changed(f);
}

static void carry_over(struct live_cache *f, struct pod *old, struct pod *fresh)
{
    if (old->labels != fresh->labels)
        live_cache_drop_pod(f, old);
    fresh->task = old->task;
    fresh->translation = old->translation;
    fresh->dependencies = old->dependencies;
    if (fresh->task != NO_TASK)
        f->kube->pod_of_task.at[fresh->task] = fresh;
}

/* Either may be NULL; if neither is, they have the same UID. */
static void replace_pod(struct live_cache *f, struct pod *old, struct pod *fresh)
{
    if (!old)
        count_pod_in(f, fresh->object.namespace);
    if (old && fresh) {
        fresh->is_adopted = old->is_adopted;
        fresh->is_in_pending_queue = old->is_in_pending_queue;
        fresh->is_being_evicted = old->is_being_evicted;
        fresh->held_node = old->held_node;
    }
    if (f->hooks.pod_changes)
        f->hooks.pod_changes(f->hooks.context, old, fresh);
    batch_hooks_count_finished(f->kube, old, -1);
    batch_hooks_count_finished(f->kube, fresh, 1);
    if (!fresh) {
        must_slot(&f->namespaces, old->object.namespace)->number--;
        forget_namespace_if_gone(f, old->object.namespace);
        live_cache_drop_pod(f, old);
        store_remove(&f->kube->store, KIND_POD, old->object.key);
        return;
    }
    if (old)
        carry_over(f, old, fresh);
    store_put(&f->kube->store, &fresh->object);
    live_cache_sync_pod(f, fresh);
}

/* Tells those that read `object`, which is a version that has just come or gone. */
static void announce(struct live_cache *f, const struct object *object, bool has_come)
{
    struct kube *kube = f->kube;
    const struct volume *volume = (const void *)object;
    switch (object->kind) {
    case KIND_NODE:
    case KIND_CSI_NODE:
        live_cache_sync_node(f, object->key);
        return;
    case KIND_VOLUME_ATTACHMENT:
        live_cache_sync_node(f, ((const struct volume_attachment *)object)->node);
        return;
    case KIND_NAMESPACE:
        forget_namespace_if_gone(f, object->key);
        note_namespaces_changed(f);
        return;
    case KIND_DISRUPTION_BUDGET:
    case KIND_JOB:
    case KIND_VOLCANO_GROUP:
    case KIND_COSCHEDULING_GROUP:
    case KIND_QUEUE:
        return;
    case KIND_SERVICE:
    case KIND_REPLICA_SET:
    case KIND_REPLICATION_CONTROLLER:
    case KIND_STATEFUL_SET:
        live_cache_note_change(f, kube_any_key(kube, KIND_SERVICE));
        return;
    case KIND_VOLUME:
        sync_nodes_attached_to(f, object->key);
        /* That a free volume is gone helps nobody, and a pod is synced before each attempt. */
        if (volume->claim || has_come)
            live_cache_note_change(f,
                                   volume->claim ? volume->claim : kube_any_key(kube, KIND_VOLUME));
        break;
    case KIND_STORAGE_CAPACITY:
        live_cache_note_change(f, kube_any_key(kube, KIND_STORAGE_CAPACITY));
        break;
    default:
        break;
    }
    index_forget_memos(kube);
    live_cache_note_change(f, object->key);
}

static bool covers_same_pods(const struct disruption_budget *a, const struct disruption_budget *b)
{
    return a && b && a->pods == b->pods && a->disrupted == b->disrupted;
}

static void note_new_limits(struct live_cache *f, const struct csi_node *node)
{
    EACH (i, node->limits) {
        if (!map_get(&f->kube->limited_drivers, node->limits[i]->driver)) {
            index_forget_memos(f->kube);
            live_cache_note_change(f, node->limits[i]->driver);
        }
    }
}

/* Either may be NULL. */
static void replace_other(struct live_cache *f, struct object *old, struct object *fresh)
{
    struct kube *kube = f->kube;
    const struct object *any = fresh ? fresh : old;
    if (any->kind == KIND_DISRUPTION_BUDGET && !covers_same_pods((void *)old, (void *)fresh))
        must_slot(&f->stale_pdb_namespaces, any->namespace);
    if (fresh && fresh->kind == KIND_CSI_NODE)
        note_new_limits(f, (const struct csi_node *)fresh);
    if (old) {
        index_remove(kube, old);
        store_take(&kube->store, old->kind, old->key);
    }
    if (fresh) {
        store_put(&kube->store, fresh);
        index_add(kube, fresh);
        announce(f, fresh, true);
    }
    if (old)
        announce(f, old, false);
    batch_hooks_object_changed(kube, any->kind, any->key);
    free(old);
    f->generation++;
}

static void replace(struct live_cache *f, struct object *old, struct object *fresh)
{
    if (!old && !fresh)
        return;
    if ((old ? old : fresh)->kind != KIND_POD) {
        replace_other(f, old, fresh);
    } else if (old && fresh && old->uid != fresh->uid) {
        replace_pod(f, (struct pod *)old, NULL);
        replace_pod(f, NULL, (struct pod *)fresh);
    } else {
        replace_pod(f, (struct pod *)old, (struct pod *)fresh);
    }
}

/* Most updates are to a status that scheduling does not read. Equal atoms have equal addresses. */
static bool is_no_news(const struct object *old, const struct object *fresh)
{
    if (old->uid != fresh->uid || old->is_unreadable || fresh->is_unreadable)
        return false;
    if (old->kind == KIND_POD)
        return old->version == fresh->version;
    return old->terminating == fresh->terminating && old->annotations == fresh->annotations &&
           memcmp(old + 1, fresh + 1, kind_info(old->kind)->size - sizeof *old) == 0;
}

uint64_t live_cache_apply(struct live_cache *f, enum kind kind, const struct doc *doc, bool deleted)
{
    struct kube *kube = f->kube;
    stow_error err;
    struct reader r = {kube, kube->atoms, NULL, &err};
    struct object *fresh = read_object(&r, doc, kind, NULL, false);
    struct object *old = store_get(&kube->store, kind, fresh->key);
    uint64_t version = fresh->version;
    fresh->uid = field_text(&r, field_map(&r, doc, "metadata"), "uid");
    if (r.failed && !deleted)
        live_cache_mark_unreadable(f, fresh, err.message);
    /* For the other kinds, absence is the safe reading: a pod that needs one waits. */
    bool is_kept = !r.failed || kind == KIND_POD || kind == KIND_NODE || kind == KIND_CSI_NODE ||
                   kind_is_crd(kind);
    if (old && !deleted && !is_kept &&
        (kind == KIND_VOLUME_ATTACHMENT || kind == KIND_DISRUPTION_BUDGET)) {
        old->awaits_relist = false; /* these only forbid, so the last good version stays */
        free(fresh);
    } else if (deleted || !is_kept) {
        free(fresh);
        replace(f, old, NULL);
    } else if (old && is_no_news(old, fresh)) {
        old->version = version;
        old->awaits_relist = false;
        free(fresh);
    } else {
        replace(f, old, fresh);
    }
    return version;
}

void live_cache_begin_list(struct live_cache *f, enum kind kind)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&f->kube->store.kinds[kind].by_key, &cursor));)
        ((struct object *)slot->pointer)->awaits_relist = true;
}

void live_cache_end_list(struct live_cache *f, enum kind kind)
{
    struct object_list gone = {0};
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&f->kube->store.kinds[kind].by_key, &cursor));)
        if (((const struct object *)slot->pointer)->awaits_relist)
            must_push(&gone, slot->pointer);
    EACH_IN (i, &gone)
        replace(f, gone.at[i], NULL);
    vec_free(&gone);
}
