/* The pods and claims that a simulation makes up, the owners of pods, and the nodes that it
 * changes. */
#include "kube/whatif/simulation.h"

#include "kube/admission/quota.h"
#include "kube/controllers/ownership.h"
#include "kube/objects/kinds.h"
#include "kube/objects/pod_set.h"
#include "kube/whatif/replacement.h"
#include "kube/whatif/roles.h"
#include "kube/whatif/switchover.h"

#include <limits.h>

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

static void remove_object(void *store, const void *subject)
{
    const struct object *object = subject;
    store_remove(store, (enum kind)object->kind, object->key);
}

void kube_sim_add_claim(struct kube *kube, const struct resource_claim *model, enum kind kind,
                        const char *key)
{
    struct resource_claim *copy = must_new(struct resource_claim);
    *copy = (struct resource_claim){model->base, model->spec, .config = model->config};
    copy->base.object.key = key;
    copy->base.object.kind = (uint8_t)kind;
    store_put(&kube->store, &copy->base.object);
    undo_log_add_action(&kube->undo_log, remove_object, &kube->store, copy);
}

/* Returns how many pods the controller asks for in the dump, or 0 if that is not known. `type` is
 * set for a custom object. */
static int32_t replicas_of(struct kube *kube, enum kind kind, const char *type, const char *key)
{
    const struct map_slot *scale =
        type ? map_find(&kube->input.owner_scales, MAP_KEY(kube_other_key(kube, type, key))) : NULL;
    const struct workload *workload = kind_is_scalable(kind) && kind_is_workload(kind)
                                          ? store_get(&kube->store, kind, key)
                                          : NULL;
    return scale                                ? (int32_t)scale->number
           : workload && workload->replicas > 0 ? workload->replicas
                                                : 0;
}

static struct pod_owner find_owner(struct kube *kube, const struct pod *pod)
{
    /* The new pods of a stand-in join the pods that its operator runs already. */
    const struct pod_set *set = pod->origin.source ? pod_set_of(pod->origin.source) : NULL;
    pod = set && set->is_stand_in && set->pod_count && set->pods[0]->object.owner ? set->pods[0]
                                                                                  : pod;
    enum kind kind;
    const char *key = pod_top_owner(kube, pod, &kind);
    /* A stand-in is no object of the cluster, so its pods belong to the custom object. */
    const struct object *stand_in = set && set->is_stand_in ? pod->origin.source : NULL;
    key = stand_in ? stand_in->owner : key;
    kind = stand_in ? KIND_OTHER : kind;
    const struct object *link = kind == KIND_OTHER ? pod_link_to_operator(kube, pod) : NULL;
    const char *type = link && link->owner == key ? link->owner_type : NULL;
    enum workload_style style = kind == KIND_VOLCANO_JOB ? STYLE_GANG
                                : pod->object.owner_kind == KIND_JOB || kind == KIND_CRON_JOB
                                    ? STYLE_BATCH
                                    : STYLE_SERVICE;
    const char *kind_name =
        type ? kind_of_type(kube->atoms, type)
             : atom_text(kube->atoms, kind == KIND_OTHER ? "controller" : kind_info(kind)->name);
    int32_t replicas = replicas_of(kube, kind, type, key);
    struct pod_owner owner = {
        ATOM(kube->atoms, struct workload_id, key, kind_name, NULL, style),
        .has_failover = switchover_rule_of(kube, pod->labels),
        .replicas = replicas ? replicas
                             : replicas_of(kube, pod->object.owner_kind, NULL, pod->object.owner)};
    roles_describe_owner(kube, pod, kind == KIND_OTHER || set, &owner);
    return owner;
}

/* The record is cached, since working it out takes longer than placing a pod. */
const struct pod_owner *kube_sim_owner_of(struct kube_sim *ks, const struct pod *pod)
{
    if (!pod->object.owner || pod->is_mirror)
        return NULL;
    /* Controllers of two kinds may have one name. */
    const void *key = pod->object.owner_type
                          ? kube_other_key(ks->kube, pod->object.owner_type, pod->object.owner)
                          : pod->object.owner;
    struct map_slot *slot =
        must(map_slot(&ks->owners, MAP_KEY(key) << CHAR_BIT | pod->object.owner_kind));
    if (!slot->pointer) {
        struct pod_owner *owner = slot->pointer =
            must(arena_array(&ks->kube->arena, 1, sizeof *owner));
        *owner = find_owner(ks->kube, pod);
    }
    return slot->pointer;
}

const struct workload_id *kube_sim_workload_of(struct kube_sim *ks, const struct pod *pod)
{
    struct atoms *atoms = ks->kube->atoms;
    const struct pod_owner *owner = kube_sim_owner_of(ks, pod);
    return owner ? owner->workload
                 : ATOM(atoms, struct workload_id, pod->object.key, atom_text(atoms, "Pod"), NULL,
                        STYLE_SERVICE);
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
