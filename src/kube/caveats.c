#include "kube/caveats.h"

#define ASSUME(kube, ...) kube_assume(kube, atom_format((kube)->atoms, __VA_ARGS__))

static void note_object_quotas(struct kube *kube, const char *namespace)
{
    EACH_OBJECT (struct resource_quota, quota, &kube->store, KIND_RESOURCE_QUOTA)
        EACH (i, quota->hard)
            if (quota->object.namespace == namespace &&
                text_begins(quota->hard[i]->name, "count/") &&
                !text_among(quota->hard[i]->name, "count/pods count/persistentvolumeclaims"))
                ASSUME(kube, "the quota %s is taken to have room for %s", quota->object.key,
                       quota->hard[i]->name);
}

void caveats_of_namespace(struct kube *kube, const char *name, struct pod_spec *spec)
{
    const struct kube_namespace *namespace = store_get(&kube->store, KIND_NAMESPACE, name);
    if (!store_shows(&kube->store, KIND_LIMIT_RANGE))
        ASSUME(kube, "the dump holds no LimitRanges, so none is taken to apply");
    if (!store_shows(&kube->store, KIND_RESOURCE_QUOTA))
        ASSUME(kube, "the dump holds no ResourceQuotas, so none is taken to apply");
    if (spec->priority && !spec->priority_class)
        ASSUME(kube, "a priority with no priorityClassName is taken as given, though the API "
                     "server refuses one");
    note_object_quotas(kube, name);
    if (!namespace) {
        if (store_shows(&kube->store, KIND_NAMESPACE))
            ASSUME(kube, "the namespace %s does not exist, and is taken to be created first", name);
        return;
    }
    if (namespace->injects_sidecars)
        ASSUME(kube,
               "the namespace %s is marked for sidecar injection; sidecars that its webhook adds "
               "are not counted",
               name);
    if (namespace->enforces_security)
        ASSUME(kube,
               "the namespace %s enforces a Pod Security level, which new pods are taken to meet",
               name);
    if (namespace->enforces_security && (spec->host_network || spec->ports) && !spec->unmodelled)
        spec->unmodelled = atom_format(kube->atoms,
                                       "uses the host's network or ports, which the Pod Security "
                                       "level of the namespace %s forbids unless it is exempt",
                                       name);
    if (namespace->selects_nodes && !spec->unmodelled)
        spec->unmodelled = atom_format(
            kube->atoms,
            "the namespace %s has a node selector of its own, which stowplan does not model", name);
}

/* The scheduler lets pods on different nodes share a ReadWriteOnce claim; attaching it does not. */
static void note_shared_claims(struct kube *kube, const struct workload *workload,
                               const struct change *change)
{
    bool overlaps = change->kept.count + change->fresh.count > 1 ||
                    (change->pace == WITH_SURGE && !change->max_unavailable) ||
                    change->pace == NEW_FIRST;
    LIST(struct pod_volume) volumes =
        overlaps && change->fresh.count ? workload->spec->volumes : NULL;
    EACH (i, volumes) {
        const char *key = volumes[i]->claim
                              ? kube_key(kube, workload->object.namespace, volumes[i]->claim)
                              : NULL;
        const struct claim *claim = store_get(&kube->store, KIND_CLAIM, key);
        if (claim && claim->spec->access_modes == READ_WRITE_ONCE)
            ASSUME(kube,
                   "pods of %s that run at the same time can share the ReadWriteOnce claim %s; on "
                   "different nodes they are placed, but cannot start",
                   kube_describe(kube, &workload->object), key);
    }
}

static void note_unready_pods(struct kube *kube, const struct change *change)
{
    const struct pod_list *lists[] = {&change->kept, &change->old};
    for (size_t l = 0;
         change->pace != AT_ONCE && change->fresh.count && l < (change->is_ordered ? 2U : 1U);
         l++) {
        EACH_IN (i, lists[l]) {
            if (lists[l]->at[i] && lists[l]->at[i]->unready) {
                ASSUME(kube, "%s, which its controller waits for, is taken to become ready",
                       lists[l]->at[i]->object.key);
                return;
            }
        }
    }
}

void caveats_of_change(struct kube *kube, const struct workload *workload,
                       const struct workload *existing, const struct change *change)
{
    const char *name = kube_describe(kube, &workload->object);
    enum kind kind = workload->object.kind;
    if (workload->is_paused)
        ASSUME(kube, "%s is paused or suspended, and is checked as if it were resumed", name);
    if (workload->strategy == ON_DELETE && existing &&
        existing->fingerprint != workload->fingerprint)
        ASSUME(kube, "%s is updated OnDelete, and is checked as if its pods were deleted", name);
    if (existing && existing->fingerprint && kind <= KIND_DAEMON_SET &&
        kind != KIND_REPLICATION_CONTROLLER &&
        (existing->pods != workload->pods ||
         existing->claim_templates != workload->claim_templates))
        kube_note_unknown(kube, name,
                          atom_text(kube->atoms,
                                    "changes its selector or claim templates, which the API server "
                                    "allows only by deleting it first"));
    note_shared_claims(kube, workload, change);
    note_unready_pods(kube, change);
}

static bool runs_daemons(struct kube *kube)
{
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD)
        if (pod->object.owner_kind == KIND_DAEMON_SET)
            return true;
    return store_list(&kube->store, KIND_DAEMON_SET)->count > 0;
}

void caveats_of_node(struct kube *kube, const struct kube_node *node)
{
    const char *name = kube_describe(kube, &node->object);
    node_id id = node_find(kube->cluster, node->object.key);
    if (id == NO_NODE) {
        if (runs_daemons(kube))
            kube_note_unknown(kube, name,
                              atom_text(kube->atoms,
                                        "is new, and the room that the cluster's DaemonSets would "
                                        "take on it is not modelled"));
        return;
    }
    LIST(struct taint) taints = labels_value(node->labels, kube->names.taints);
    LIST(struct taint) old = labels_value(kube->cluster->nodes[id].def->labels, kube->names.taints);
    EACH (i, taints)
        if (text_is(taints[i]->effect, "NoExecute") && !list_has(old, taints[i]) &&
            kube->cluster->nodes[id].task_count)
            kube_note_unknown(
                kube, name,
                atom_text(
                    kube->atoms,
                    "gains a NoExecute taint, and the evictions that follow are not modelled"));
}
