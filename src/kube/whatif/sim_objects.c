/* The pods that a simulation makes up, and the nodes that it changes. */
#include "kube/whatif/simulation.h"

#include "kube/admission/quota.h"
#include "kube/whatif/replacement.h"

struct pod *kube_sim_copy_pod(struct kube_sim *ks, const struct pod *pod)
{
    struct pod fresh = replacement_copy(ks->kube, pod);
    return undo_log_copy(&ks->kube->undo_log, &fresh, sizeof fresh);
}

struct pod *kube_sim_next_pod(struct kube_sim *ks, const struct pod *pod, const char **refusal)
{
    struct pod *copy = kube_sim_copy_pod(ks, pod);
    const struct admission_result *admitted = replacement_admit(&ks->run.state, pod);
    copy->spec = admitted->spec;
    *refusal = admitted->refusal ? admitted->refusal : quota_admit_pod(ks->kube, copy);
    return copy;
}

void kube_sim_set_taints(struct kube_sim *ks, node_id node, LIST(struct taint) taints,
                         bool is_cordoned)
{
    struct kube *kube = ks->kube;
    struct atoms *atoms = kube->atoms;
    struct node_def def = *kube->cluster->nodes[node].def;
    size_t begin = list_begin(atoms);
    EACH (i, def.labels)
        if (def.labels[i]->key != kube->names.taints && def.labels[i]->key != kube->names.cordon)
            list_add(atoms, def.labels[i]);
    if (taints)
        list_add(atoms, label_make(atoms, kube->names.taints, taints));
    if (is_cordoned)
        list_add(atoms, kube_cordon_label(kube));
    def.labels = list_end(atoms, begin);
    must_succeed(node_put(kube->cluster, ATOM_OF(atoms, struct node_def, &def), NULL));
}
