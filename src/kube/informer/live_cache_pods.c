/* One pod's task, and the index from objects to the pods that read them. */
#include "kube/informer/live_cache.h"

#include "kube/objects/batch_hooks.h"
#include "kube/objects/index.h"
#include "sched/engine/choose.h"
#include "sched/queue/pending.h"
#include "sched/queue/reservation.h"

static void set_reads(struct live_cache *f, struct pod *pod, const void *const *reads)
{
    if (pod->dependencies == reads)
        return;
    EACH (i, reads) {
        struct map_slot *slot = must_slot(&f->readers, reads[i]);
        if (!slot->pointer)
            slot->pointer = must(calloc(1, sizeof(struct map)));
        must_slot(slot->pointer, pod->object.key);
    }
    EACH (i, pod->dependencies) {
        if (list_has(reads, pod->dependencies[i]))
            continue;
        struct map *pods = map_get(&f->readers, pod->dependencies[i]);
        map_remove(pods, MAP_KEY(pod->object.key));
        if (!pods->count) {
            map_free(pods);
            free(pods);
            map_remove(&f->readers, MAP_KEY(pod->dependencies[i]));
        }
    }
    pod->dependencies = reads;
}

void live_cache_note_change(struct live_cache *f, const char *key)
{
    if (map_get(&f->readers, key))
        must_slot(&f->changed, key);
}

static void drop_task(struct live_cache *f, struct pod *pod)
{
    if (pod->task == NO_TASK)
        return;
    must_succeed(task_remove(f->kube->cluster, pod->task));
    pod->task = NO_TASK;
    f->generation++;
}

void live_cache_drop_pod(struct live_cache *f, struct pod *pod)
{
    drop_task(f, pod);
    set_reads(f, pod, NULL);
}

static bool is_described_by(const struct task *task, const struct task_def *def)
{
    return task->group->spec == def->spec && task->group->budgets == def->budgets &&
           task->started == def->started && task->leaving == def->leaving &&
           task->owner == def->owner && task->group->time_limit == def->time_limit &&
           task->traits == def->traits;
}

/* `node` is NO_NODE for a pod that waits. */
static stow_status put_task(struct live_cache *f, struct pod *pod, node_id node, stow_error *err)
{
    struct kube *kube = f->kube;
    struct cluster *cluster = kube->cluster;
    TRY(kube_translate_pod(kube, pod, err));
    struct task_def def = kube_task_def(kube, pod);
    const struct task *task = pod->task == NO_TASK ? NULL : task_at(cluster, pod->task);
    LIST(struct grant) grants = task && pod->is_assumed ? task->grants : NULL;
    if (!task || !is_described_by(task, &def) || task->node != node || task->grants != grants) {
        drop_task(f, pod);
        kube_add_task(kube, pod, &def);
        f->generation += node != NO_NODE;
        if (node != NO_NODE && task_bind(cluster, pod->task, node, grants) != STOW_OK)
            return kube_fail_too_large(kube, &pod->object, err);
    }
    if (pod->is_in_pending_queue && node == NO_NODE && !pending_contains(&kube->share, pod->task))
        must_succeed(pending_add(&kube->share, pod->task, false));
    if (!pod->is_in_pending_queue && pending_contains(&kube->share, pod->task))
        pending_remove(&kube->share, pod->task);
    node_id held = pod->node ? NO_NODE : node_find(cluster, pod->held_node);
    bool keeps_reservation =
        pod->is_in_pending_queue && task_is_reserving(cluster, task_at(cluster, pod->task));
    if (held != task_at(cluster, pod->task)->held_node && !keeps_reservation) {
        must_succeed(task_hold(cluster, pod->task, held, INT64_MAX));
        f->generation++;
    }
    return STOW_OK;
}

void live_cache_sync_pod(struct live_cache *f, struct pod *pod)
{
    node_id node = node_find(f->kube->cluster, pod->node);
    if (pod->finished || (pod->node ? node == NO_NODE : !pod->is_adopted)) {
        drop_task(f, pod);
        set_reads(f, pod, pod->node ? list_of_one(f->kube->atoms, pod->node) : NULL);
        return;
    }
    stow_error err;
    if (put_task(f, pod, node, &err) != STOW_OK) {
        live_cache_mark_unreadable(f, &pod->object, err.message);
        must_succeed(put_task(f, pod, node, NULL));
    }
    set_reads(f, pod, pod->translation->dependencies);
}

void live_cache_claim_pod(struct pod *pod)
{
    pod->is_adopted = true;
    pod->held_node = pod->nominated_node;
}

void live_cache_enqueue(struct live_cache *f, struct pod *pod)
{
    pod->is_in_pending_queue = true;
    live_cache_sync_pod(f, pod);
}

void live_cache_nominate(struct live_cache *f, struct pod *pod, const char *node)
{
    pod->held_node = node;
    live_cache_sync_pod(f, pod);
}

bool live_cache_note_nominated(struct live_cache *f, struct pod *pod, const char *node)
{
    bool is_news = node != pod->held_node && task_at(f->kube->cluster, pod->task)->node == NO_NODE;
    f->generation += is_news;
    pod->held_node = node;
    return is_news;
}

void live_cache_reset_pod(struct live_cache *f, struct pod *pod, const char *node)
{
    pod->held_node = node;
    pod->is_in_pending_queue = false;
    live_cache_forget_assumed(f, pod);
    live_cache_sync_pod(f, pod);
}

void live_cache_set_evicting(struct live_cache *f, struct pod *pod, bool is_told)
{
    pod->is_being_evicted = is_told;
    live_cache_sync_pod(f, pod);
}

void live_cache_assume(struct live_cache *f, struct pod *pod, node_id node)
{
    stow_status status = task_assign(f->kube->cluster, pod->task, node);
    must_hold(status != STOW_ENOMEM);
    live_cache_note_assumed(f, pod, node);
    if (status != STOW_OK) /* a resource that need not fit has overflowed */
        live_cache_sync_pod(f, pod);
}

void live_cache_note_assumed(struct live_cache *f, struct pod *pod, node_id node)
{
    pod->node = kube_node_name(f->kube, node);
    pod->is_assumed = true;
    pod->is_in_pending_queue = false;
    f->generation++;
}

void live_cache_forget_assumed(struct live_cache *f, struct pod *pod)
{
    if (!pod->is_assumed)
        return;
    pod->node = NULL;
    pod->is_assumed = false;
    live_cache_sync_pod(f, pod);
}

static int by_key(const void *a, const void *b)
{
    return strcmp((*(const struct object *const *)a)->key, (*(const struct object *const *)b)->key);
}

void live_cache_refresh(struct live_cache *f)
{
    if (!f->changed.count)
        return;
    struct pod_list stale = {0};
    const struct map_slot *key, *reader;
    for (size_t k = 0; (key = map_next(&f->changed, &k));) {
        const struct map *pods = map_get(&f->readers, map_key_pointer(key));
        for (size_t p = 0; pods && (reader = map_next(pods, &p));)
            must_push(&stale, store_get(&f->kube->store, KIND_POD, map_key_pointer(reader)));
    }
    map_free(&f->changed);
    vec_sort(&stale, by_key);
    EACH_IN (i, &stale) {
        if (i && stale.at[i] == stale.at[i - 1])
            continue;
        live_cache_sync_pod(f, stale.at[i]);
        if (stale.at[i]->is_adopted && f->hooks.pod_refreshed)
            f->hooks.pod_refreshed(f->hooks.context, stale.at[i]);
    }
    vec_free(&stale);
}

bool live_cache_refresh_pdbs(struct live_cache *f)
{
    if (!f->stale_pdb_namespaces.count)
        return false;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&f->kube->store.kinds[KIND_POD].by_key, &cursor));) {
        struct pod *pod = slot->pointer;
        if (pod->node && map_find(&f->stale_pdb_namespaces, MAP_KEY(pod->object.namespace)))
            live_cache_sync_pod(f, pod);
    }
    map_free(&f->stale_pdb_namespaces);
    return true;
}

void live_cache_sync_all(struct live_cache *f)
{
    struct kube *kube = f->kube;
    index_forget_memos(kube);
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE)
        live_cache_sync_node(f, node->object.key);
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        batch_hooks_count_finished(kube, pod, -1);
        batch_hooks_count_finished(kube, pod, 1);
        live_cache_sync_pod(f, pod);
        if (pod->is_adopted && f->hooks.pod_refreshed)
            f->hooks.pod_refreshed(f->hooks.context, pod);
    }
    f->generation++;
}
