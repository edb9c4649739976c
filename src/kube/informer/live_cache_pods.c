/* Keeps each pod's task in the engine up to date, and keeps the index from objects to the pods that
 * depend on them. */
#include "kube/informer/live_cache.h"

#include "kube/informer/live_cache_devices.h"
#include "kube/translate/card_assignments.h"
#include "sched/engine/choose.h"
#include "sched/queue/pending.h"
#include "sched/queue/reservation.h"

static void set_dependencies(struct live_cache *cache, struct pod *pod,
                             const void *const *dependencies)
{
    if (pod->live.dependencies == dependencies)
        return;
    EACH (i, dependencies) {
        struct map_slot *slot = must_slot(&cache->dependents, dependencies[i]);
        if (!slot->pointer)
            slot->pointer = must(calloc(1, sizeof(struct map)));
        must_slot(slot->pointer, pod->object.key);
    }
    EACH (i, pod->live.dependencies) {
        if (list_has(dependencies, pod->live.dependencies[i]))
            continue;
        struct map *pods = map_get(&cache->dependents, pod->live.dependencies[i]);
        map_remove(pods, MAP_KEY(pod->object.key));
        if (!pods->count) {
            map_free(pods);
            free(pods);
            map_remove(&cache->dependents, MAP_KEY(pod->live.dependencies[i]));
        }
    }
    pod->live.dependencies = dependencies;
}

static void drop_task(struct live_cache *cache, struct pod *pod)
{
    if (pod->engine.task == NO_TASK)
        return;
    LIST(struct grant) grants = task_grants(cache->kube->cluster, pod->engine.task);
    must_succeed(task_remove(cache->kube->cluster, pod->engine.task));
    pod->engine.task = NO_TASK;
    live_cache_sync_claims(cache, grants);
    cache->generation++;
}

void live_cache_drop_pod(struct live_cache *cache, struct pod *pod)
{
    drop_task(cache, pod);
    set_dependencies(cache, pod, NULL);
}

void live_cache_mark_unreadable(struct live_cache *cache, struct object *object, const char *cause)
{
    object->is_unreadable = true;
    if (object->kind == KIND_POD) {
        struct pod *pod = (struct pod *)object;
        pod->spec = pod_spec_make(
            cache->kube->atoms,
            &(struct pod_spec){
                .terms = pod->spec->terms,
                .gates = pod->spec->gates,
                .scheduler = pod->spec->scheduler,
                .unmodelled = atom_format(cache->kube->atoms, "cannot be read: %s", cause),
                .priority = INT32_MAX,
                .fills_node = true,
            });
    }
    if (cache->hooks.unreadable)
        cache->hooks.unreadable(cache->hooks.context, object, cause);
}

static bool task_matches_def(const struct task *task, const struct task_def *def)
{
    return task->group->spec == def->spec && task->group->budgets == def->budgets &&
           task->started == def->started && task->terminating == def->terminating &&
           task->owner == def->owner && task->group->time_limit == def->time_limit &&
           task->traits == def->traits;
}

/* Makes the pod's task, its place in the pending queue and its hold match the pod. `node` is
 * NO_NODE for a pending pod. */
static stow_status update_task(struct live_cache *cache, struct pod *pod, node_id node,
                               stow_error *err)
{
    struct kube *kube = cache->kube;
    struct cluster *cluster = kube->cluster;
    TRY(kube_translate_pod(kube, pod, err));
    struct task_def def = kube_task_def(kube, pod);
    const struct task *task =
        pod->engine.task == NO_TASK ? NULL : task_at(cluster, pod->engine.task);
    LIST(struct grant) had = task ? task_grants(cluster, pod->engine.task) : NULL;
    LIST(struct grant) grants = live_cache_grants_of(cache, pod, had);
    if (!pod->live.is_assumed)
        grants = card_assignment_join(kube, pod, node, grants);
    if (!task || !task_matches_def(task, &def) || task->node != node || had != grants) {
        drop_task(cache, pod);
        kube_add_task(kube, pod, &def);
        cache->generation += node != NO_NODE;
        if (node != NO_NODE && task_bind(cluster, pod->engine.task, node, grants) != STOW_OK)
            return kube_fail_too_large(kube, &pod->object, err);
    }
    live_cache_sync_claims(cache, grants);
    if (pod->live.is_in_pending_queue && node == NO_NODE &&
        !pending_contains(&kube->queue_tree, pod->engine.task))
        must_succeed(pending_add(&kube->queue_tree, pod->engine.task, false));
    if (!pod->live.is_in_pending_queue && pending_contains(&kube->queue_tree, pod->engine.task))
        pending_remove(&kube->queue_tree, pod->engine.task);
    node_id held = pod->node ? NO_NODE : node_find(cluster, pod->live.held_node);
    bool keeps_reservation = pod->live.is_in_pending_queue &&
                             task_is_reserving(cluster, task_at(cluster, pod->engine.task));
    if (held != task_at(cluster, pod->engine.task)->held_node && !keeps_reservation) {
        must_succeed(task_hold(cluster, pod->engine.task, held, INT64_MAX));
        cache->generation++;
    }
    return STOW_OK;
}

void live_cache_sync_pod(struct live_cache *cache, struct pod *pod)
{
    node_id node = node_find(cache->kube->cluster, pod->node);
    if (pod->finished || (pod->node ? node == NO_NODE : !pod->live.is_ours)) {
        drop_task(cache, pod);
        set_dependencies(cache, pod, pod->node ? list_of_one(cache->kube->atoms, pod->node) : NULL);
        return;
    }
    stow_error err;
    if (update_task(cache, pod, node, &err) != STOW_OK) {
        live_cache_mark_unreadable(cache, &pod->object, err.message);
        must_succeed(update_task(cache, pod, node, NULL));
    }
    const void *const *dependencies = pod->engine.translation->dependencies;
    if (live_pod_has_claims(cache->kube, pod)) {
        struct atoms *atoms = cache->kube->atoms;
        LIST(char) claims = live_claim_keys(cache->kube, pod, true);
        size_t begin = list_begin(atoms);
        list_add_all(atoms, dependencies);
        list_add_all(atoms, claims);
        dependencies = list_end_distinct(atoms, begin);
    }
    set_dependencies(cache, pod, dependencies);
}

void live_cache_mark_ours(struct pod *pod)
{
    pod->live.is_ours = true;
    pod->live.held_node = pod->nominated_node;
}

void live_cache_enqueue(struct live_cache *cache, struct pod *pod)
{
    pod->live.is_in_pending_queue = true;
    live_cache_sync_pod(cache, pod);
}

void live_cache_nominate(struct live_cache *cache, struct pod *pod, const char *node)
{
    pod->live.held_node = node;
    live_cache_sync_pod(cache, pod);
}

bool live_cache_note_nominated(struct live_cache *cache, struct pod *pod, const char *node)
{
    bool has_changed = node != pod->live.held_node &&
                       task_at(cache->kube->cluster, pod->engine.task)->node == NO_NODE;
    cache->generation += has_changed;
    pod->live.held_node = node;
    return has_changed;
}

void live_cache_reset_pod(struct live_cache *cache, struct pod *pod, const char *node)
{
    pod->live.held_node = node;
    pod->live.is_in_pending_queue = false;
    live_cache_forget_assumed(cache, pod);
    live_cache_sync_pod(cache, pod);
}

void live_cache_set_evicting(struct live_cache *cache, struct pod *pod, bool is_evicting)
{
    pod->live.is_being_evicted = is_evicting;
    live_cache_sync_pod(cache, pod);
}

void live_cache_assume(struct live_cache *cache, struct pod *pod, node_id node)
{
    stow_status status = task_assign(cache->kube->cluster, pod->engine.task, node);
    must_have_memory(status != STOW_ENOMEM);
    live_cache_note_assumed(cache, pod, node);
    if (status != STOW_OK) /* a resource that no filter checks has overflowed */
        live_cache_sync_pod(cache, pod);
}

void live_cache_note_assumed(struct live_cache *cache, struct pod *pod, node_id node)
{
    pod->node = kube_node_name(cache->kube, node);
    pod->live.is_assumed = true;
    pod->live.is_in_pending_queue = false;
    cache->generation++;
}

void live_cache_forget_assumed(struct live_cache *cache, struct pod *pod)
{
    if (!pod->live.is_assumed)
        return;
    pod->node = NULL;
    pod->live.is_assumed = false;
    live_cache_sync_pod(cache, pod);
}

static int by_key(const void *a, const void *b)
{
    return strcmp((*(const struct object *const *)a)->key, (*(const struct object *const *)b)->key);
}

void live_cache_refresh_pods(struct live_cache *cache)
{
    if (!cache->changed.count)
        return;
    struct pod_list stale = {0};
    const struct map_slot *key, *dependent;
    for (size_t k = 0; (key = map_next(&cache->changed, &k));) {
        const struct map *pods = map_get(&cache->dependents, map_key_pointer(key));
        for (size_t p = 0; pods && (dependent = map_next(pods, &p));)
            must_push(&stale, store_get(&cache->kube->store, KIND_POD, map_key_pointer(dependent)));
    }
    map_free(&cache->changed);
    vec_sort(&stale, by_key);
    EACH_IN (i, &stale) {
        if (i && stale.at[i] == stale.at[i - 1])
            continue;
        live_cache_sync_pod(cache, stale.at[i]);
        if (stale.at[i]->live.is_ours && cache->hooks.pod_refreshed)
            cache->hooks.pod_refreshed(cache->hooks.context, stale.at[i]);
    }
    vec_free(&stale);
}

bool live_cache_refresh_pdbs(struct live_cache *cache)
{
    if (!cache->stale_pdb_namespaces.count)
        return false;
    const struct map_slot *slot;
    for (size_t cursor = 0;
         (slot = map_next(&cache->kube->store.kinds[KIND_POD].by_key, &cursor));) {
        struct pod *pod = slot->pointer;
        if (pod->node && map_find(&cache->stale_pdb_namespaces, MAP_KEY(pod->object.namespace)))
            live_cache_sync_pod(cache, pod);
    }
    map_free(&cache->stale_pdb_namespaces);
    return true;
}
