/* Implements pod_owners.h. */
#include "kube/kueue/pod_owners.h"

#include "kube/objects/kinds.h"

static bool has_stored_owner(const struct object *object)
{
    return object->owner_kind != KIND_OTHER && !kind_is_multi_template(object->owner_kind);
}

static const char *key_of(struct kube *kube, enum kind kind, const char *key)
{
    return kube_other_key(kube, kube_any_key(kube, kind), key);
}

static const char *owner_of_workload(struct kube *kube, const struct object *object)
{
    return object->owner_kind == KIND_OTHER ? object->owner
                                            : key_of(kube, object->owner_kind, object->owner);
}

void pod_owners_index(struct kube *kube, struct map *index, const struct kueue_workload *workload,
                      void *value)
{
    EACH (i, workload->pods)
        must_have_memory(map_put(index, key_of(kube, KIND_POD, workload->pods[i]), value));
    if (workload->object.owner && !workload->pods)
        must_have_memory(map_put(index, owner_of_workload(kube, &workload->object), value));
}

void *pod_owners_find(struct kube *kube, const struct map *index, const struct pod *pod)
{
    const struct object *link = &pod->object;
    void *value = map_get(index, key_of(kube, KIND_POD, link->key));
    for (int depth = 0; !value && link && link->owner && depth < 2; depth++) {
        bool is_stored = has_stored_owner(link);
        value =
            map_get(index, is_stored ? key_of(kube, link->owner_kind, link->owner) : link->owner);
        link = is_stored ? store_get(&kube->store, link->owner_kind, link->owner) : NULL;
    }
    return value;
}

/* Returns whether the pod may belong to a custom object, through owners that cannot be followed. */
static bool may_have_custom_owner(struct kube *kube, const struct pod *pod)
{
    const struct object *link = &pod->object;
    if (!link->owner || link->owner_kind == KIND_REPLICA_SET || link->owner_kind == KIND_DAEMON_SET)
        return false;
    link = has_stored_owner(link) ? store_get(&kube->store, link->owner_kind, link->owner) : NULL;
    return !link || (link->owner && !has_stored_owner(link));
}

void pod_owners_find_unstarted(struct kube *kube, struct map *out)
{
    struct map index = {0}, started = {0}, unclear_namespaces = {0};
    EACH_OBJECT (struct kueue_workload, workload, &kube->store, KIND_KUEUE_WORKLOAD)
        if (workload->cluster_queue && !workload->pods)
            pod_owners_index(kube, &index, workload, workload);
    if (!index.count)
        return;
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        const struct kueue_workload *workload = pod_owners_find(kube, &index, pod);
        if (workload)
            must_slot(&started, owner_of_workload(kube, &workload->object));
        else if (may_have_custom_owner(kube, pod))
            must_slot(&unclear_namespaces, pod->object.namespace);
    }
    EACH_OBJECT (struct kueue_workload, workload, &kube->store, KIND_KUEUE_WORKLOAD) {
        const struct object *object = &workload->object;
        if (workload->cluster_queue && !workload->pods && !workload->is_evicted && object->owner &&
            !map_find(&started, MAP_KEY(owner_of_workload(kube, object))) &&
            (object->owner_kind == KIND_JOB ||
             !map_find(&unclear_namespaces, MAP_KEY(object->namespace))))
            must_slot(out, workload);
    }
    map_free(&index);
    map_free(&started);
    map_free(&unclear_namespaces);
}
