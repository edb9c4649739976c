/* Implements controller_pods.h. */
#include "kube/autoscalers/controller_pods.h"

#include "sched/engine/counter.h"

static const struct label *find_name(label_list labels, LIST(char) keys, const char *names)
{
    EACH (i, labels)
        if (list_has(keys, labels[i]->key) && text_is_one_of(labels[i]->value, names))
            return labels[i];
    return NULL;
}

struct controller_pods controller_pods_find(struct kube *kube, const char *names)
{
    struct atoms *atoms = kube->atoms;
    const char *usual[] = {atom_text(atoms, "app.kubernetes.io/name"), atom_text(atoms, "app"),
                           atom_text(atoms, "k8s-app")};
    LIST(char) keys = atom_array(atoms, usual, COUNT_OF(usual));
    const struct label *name = NULL, *own = NULL;
    label_list last = NULL;
    bool works = false, fails = false;
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        own = pod->labels == last ? own : find_name(pod->labels, keys, names);
        last = pod->labels;
        if (!own || pod->finished || pod->object.proposed)
            continue;
        name = own;
        const struct kube_node *node =
            pod->node ? store_get(&kube->store, KIND_NODE, pod->node) : NULL;
        bool is_down = pod->is_failing || (node && node->is_unreachable);
        works |= !is_down;
        fails |= is_down;
    }
    EACH_OBJECT (struct workload, workload, &kube->store, KIND_DEPLOYMENT)
        if (!name && workload->replicas == 0)
            name = find_name(workload->labels, keys, names);
    if (!name)
        return (struct controller_pods){0};
    const struct requirement *both[] = {
        require_value(atoms, name->key, name->value),
        require_test(atoms, kube->names.terminating, TEST_NOT_ANY, NULL, NULL)};
    struct controller_pods pods = {atom_array(atoms, both, COUNT_OF(both))};
    if (fails && !works)
        pods.objection =
            (struct objection){atom_text(atoms, "has an autoscaler whose own pods are failing"),
                               true, ASSUME_SCALE_UP};
    return pods;
}

struct objection controller_pods_check(struct kube *kube, const struct controller_pods *pods)
{
    if (!pods->running)
        return (struct objection){0};
    const struct counter *counter =
        kube->cluster->node_count
            ? must((void *)counter_get(kube->cluster, (struct counter_def){pods->running}))
            : NULL;
    if (counter && counter->total)
        return pods->objection;
    return (struct objection){
        atom_text(kube->atoms, "cannot grow, because no pod of its autoscaler has a node")};
}
