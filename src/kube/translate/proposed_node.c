/* A proposed Node raises a doubt if it would get DaemonSet pods, omits part of the existing node,
 * or gains a NoExecute taint. */
#include "kube/translate/proposed_node.h"

#include "kube/objects/machine_set.h"

static bool runs_daemons(struct kube *kube)
{
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD)
        if (pod->object.owner_kind == KIND_DAEMON_SET)
            return true;
    return store_list(&kube->store, KIND_DAEMON_SET)->count > 0;
}

/* Returns whether the manifest omits a label, taints or a resource that `kubectl apply` would
 * keep. */
static bool leaves_out(struct kube *kube, const struct kube_node *node, const struct kube_node *old)
{
    EACH (i, old->labels)
        if (!labels_value(node->labels, old->labels[i]->key) &&
            old->labels[i]->key != atom_private(kube->atoms, KEY_MACHINE_SET))
            return true;
    EACH (i, old->allocatable)
        if (!quantities_find(node->allocatable, old->allocatable[i]->name))
            return true;
    return false;
}

void proposed_node_note_doubts(struct kube *kube, const struct kube_node *node)
{
    const char *name = kube_describe(kube, &node->object);
    node_id id = node_find(kube->cluster, node->object.key);
    if (id == NO_NODE) {
        if (runs_daemons(kube))
            kube_doubt_unassumable(
                kube, name,
                atom_text(kube->atoms, "is new, and the room that the cluster's DaemonSets would "
                                       "take on it is not modelled"));
        return;
    }
    if (leaves_out(kube, node, store_get(&kube->store, KIND_NODE, node->object.key)))
        kube_doubt(
            kube, ASSUME_RECREATED, name,
            atom_text(kube->atoms,
                      "replaces the existing node entirely, though applying it would keep the "
                      "labels, taints, cordon and allocatable that it leaves out"));
    LIST(struct taint) taints = labels_value(node->labels, kube->names.taints);
    LIST(struct taint) old = labels_value(kube->cluster->nodes[id].def->labels, kube->names.taints);
    EACH (i, taints)
        if (text_is(taints[i]->effect, "NoExecute") && !list_has(old, taints[i]) &&
            kube->cluster->nodes[id].task_count)
            kube_doubt_unassumable(
                kube, name,
                atom_text(
                    kube->atoms,
                    "gains a NoExecute taint, and the evictions that follow are not modelled"));
}
