/* Implements ownership by following owner references, and by the names of ReplicaSets where the
 * dump lacks them. */
#include "kube/controllers/ownership.h"

#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"
#include "kube/objects/pod_set.h"

const char *pod_top_owner(struct kube *kube, const struct pod *pod, enum kind *kind)
{
    const char *owner = pod->object.owner;
    *kind = pod->object.owner_kind;
    if (*kind != KIND_REPLICA_SET && *kind != KIND_JOB)
        return owner;
    const struct object *source = pod->origin.source;
    const struct object *direct_owner = *kind == KIND_JOB && source && source->is_pod_set
                                            ? source
                                            : store_get(&kube->store, *kind, owner);
    if (direct_owner && direct_owner->owner) {
        *kind = direct_owner->owner_kind;
        return direct_owner->owner;
    }
    /* The ReplicaSet may be missing from the dump. A Deployment's ReplicaSets are named after it,
     * plus a hash. */
    const char *dash = strrchr(owner, '-');
    if (direct_owner || pod->origin.source || *kind != KIND_REPLICA_SET || !dash ||
        dash < strchr(owner, '/'))
        return owner;
    *kind = KIND_DEPLOYMENT;
    return atom_format(kube->atoms, "%.*s", (int)(dash - owner), owner);
}

const char *pod_workload_key(struct kube *kube, const struct pod *pod)
{
    enum kind kind;
    const char *owner = pod_top_owner(kube, pod, &kind);
    return owner && !pod->is_mirror ? owner : pod->object.key;
}

const struct object *pod_link_to_operator(const struct kube *kube, const struct pod *pod)
{
    const struct object *link = pod->origin.source ? pod->origin.source
                                : kube->input.has_custom_owners
                                    ? object_top_known_owner(kube, &pod->object)
                                    : NULL;
    return link && link->owner_type ? link : NULL;
}

static void add_under(struct owner_index *owners, const char *owner, struct pod *pod)
{
    struct map_slot *slot = must_slot(&owners->by_owner, owner);
    if (!slot->pointer)
        slot->pointer = must_array(1, struct pod_list);
    must_push((struct pod_list *)slot->pointer, pod);
}

struct owner_index owner_index_make(struct kube *kube)
{
    struct owner_index owners = {0};
    struct map wanted = {0};
    EACH_IN (i, &kube->proposal.objects)
        must_have_memory(map_put(&wanted, kube->proposal.objects.at[i]->namespace, kube));
    const char *last_owner = NULL, *top = NULL;
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        if (!pod->object.owner || pod->finished || pod->object.terminating ||
            (!kube->controllers.explained_name && !map_get(&wanted, pod->object.namespace)))
            continue;
        enum kind kind;
        if (pod->object.owner != last_owner)
            top = pod_top_owner(kube, pod, &kind);
        last_owner = pod->object.owner;
        add_under(&owners, last_owner, pod);
        if (top != last_owner)
            add_under(&owners, top, pod);
    }
    map_free(&wanted);
    return owners;
}

void owner_index_free(struct owner_index *owners)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&owners->by_owner, &cursor));) {
        vec_free((struct pod_list *)slot->pointer);
        free(slot->pointer);
    }
    map_free(&owners->by_owner);
}

struct ranked_pod {
    struct pod *pod;
    int64_t neighbours; /* how many earlier pods of the workload are on the same node */
};

/* Orders pods as the ReplicaSet controller deletes them: pending pods first, then unready pods,
 * then pods that share a node with another replica, then the newest. */
static int compare_for_deletion(const void *left, const void *right)
{
    const struct ranked_pod *a = left, *b = right;
    if (!a->pod->node != !b->pod->node)
        return a->pod->node ? 1 : -1;
    if (a->pod->unready != b->pod->unready)
        return a->pod->unready ? -1 : 1;
    if (a->neighbours != b->neighbours)
        return ORDER(b->neighbours, a->neighbours);
    if (a->pod->object.created != b->pod->object.created)
        return ORDER(b->pod->object.created, a->pod->object.created);
    return strcmp(b->pod->object.key, a->pod->object.key);
}

static bool belongs_to(struct kube *kube, const struct pod *pod, const struct workload *workload)
{
    enum kind kind = pod->object.owner_kind;
    if (kind == workload->object.kind && pod->object.owner == workload->object.key)
        return true;
    if (pod_top_owner(kube, pod, &kind) != workload->object.key || kind != workload->object.kind)
        return false;
    return kind != KIND_DEPLOYMENT || workload->pods == kube->match_nothing ||
           store_get(&kube->store, KIND_REPLICA_SET, pod->object.owner) ||
           selector_matches(workload->pods, pod->labels);
}

void owner_index_list_pods(struct kube *kube, const struct owner_index *owners,
                           const struct workload *workload, struct pod_list *out)
{
    const struct pod_list *candidates = map_get(&owners->by_owner, workload->object.key);
    const struct pod_set *set = workload->set;
    const struct pod_list found = {set ? set->pods : NULL, set ? set->pod_count : 0};
    candidates = found.at ? &found : candidates;
    VEC(struct ranked_pod) ranked = {0};
    struct map on_node = {0};
    for (size_t i = 0; candidates && i < candidates->count; i++) {
        struct pod *pod = candidates->at[i];
        if (!found.at && !belongs_to(kube, pod, workload))
            continue;
        struct map_slot *count = pod->node ? must_slot(&on_node, pod->node) : NULL;
        must_push(&ranked, (struct ranked_pod){pod, count ? count->number++ : 0});
    }
    vec_sort(&ranked, compare_for_deletion);
    EACH_IN (i, &ranked)
        must_push(out, ranked.at[i].pod);
    vec_free(&ranked);
    map_free(&on_node);
}

static bool has_all(const void *list, const void *wanted)
{
    const void *const *items = wanted;
    EACH (i, items)
        if (!list_has(list, items[i]))
            return false;
    return true;
}

/* Returns whether `own` has each container of `spec`. It compares field by field, because a
 * snapshot may lack the security contexts. */
static bool has_containers(const struct pod_spec *own, const struct pod_spec *spec)
{
    EACH (i, spec->containers) {
        const struct container *wanted = spec->containers[i],
                               *found = containers_find(own->containers, wanted->name);
        if (!found || found->image != wanted->image || found->requests != wanted->requests ||
            found->limits != wanted->limits || found->role != wanted->role)
            return false;
    }
    return true;
}

bool pod_looks_like(struct kube *kube, const struct pod *pod, const struct pod_spec *spec,
                    label_list labels)
{
    const struct pod_spec *own = pod->spec;
    spec = pod_spec_merge_label_keys(kube->atoms, spec, pod->labels);
    size_t tolerations_found = 0;
    EACH (i, spec->tolerations)
        tolerations_found += text_begins(spec->tolerations[i]->key, "node.kubernetes.io/") ||
                             list_has(own->tolerations, spec->tolerations[i]);
    /* Webhooks may have added containers, labels and tolerations. */
    return has_containers(own, spec) && has_all(pod->labels, labels) &&
           has_all(own->volumes, spec->volumes) &&
           has_all(own->device_claims, spec->device_claims) &&
           tolerations_found == list_count(spec->tolerations) && own->requests == spec->requests &&
           own->ports == spec->ports && own->node_selector == spec->node_selector &&
           own->preferences == spec->preferences &&
           (own->required_nodes == spec->required_nodes ||
            pod->object.owner_kind == KIND_DAEMON_SET) &&
           own->terms == spec->terms && own->spreads == spec->spreads &&
           own->card_annotations == spec->card_annotations && own->priority == spec->priority &&
           own->runtime_class == spec->runtime_class;
}

bool pod_has_current_template(struct kube *kube, const struct workload *workload,
                              const struct pod_spec *admitted, const struct pod *pod)
{
    enum kind kind = workload->object.kind;
    if (kind == KIND_REPLICA_SET || kind == KIND_REPLICATION_CONTROLLER ||
        (workload->set && workload->set->keeps_old_pods))
        return true; /* these never replace a pod when the template changes */
    /* The dump may have the pod's template in its direct owner, or else in the existing
     * workload. */
    const struct workload *known[] = {
        store_get(&kube->store, pod->object.owner_kind, pod->object.owner),
        store_get(&kube->store, kind, workload->object.key)};
    const char *revision = kube_label(pod->labels, "controller-revision-hash");
    if (known[1] && known[1]->update_revision && revision && revision != known[1]->update_revision)
        return false;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i] && known[i]->fingerprint)
            return known[i]->fingerprint == workload->fingerprint &&
                   (!workload->restarted_at || workload->restarted_at == known[i]->restarted_at);
    if (workload->set)
        return workload->set->is_unchanged;
    if (workload->restarted_at || !pod_looks_like(kube, pod, admitted, workload->labels))
        return false;
    kube_doubt(kube, ASSUME_UNLISTED, kube_describe(kube, &workload->object),
               atom_format(kube->atoms,
                           "is not in the dump, so its template may have changed, although its "
                           "pods have the same images and scheduling fields; %s",
                           kube_how_to_add(kube, kind)));
    return true;
}
