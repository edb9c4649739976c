#include "kube/caveats.h"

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
