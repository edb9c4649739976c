#include "ask/successor.h"

#include "kube/admission.h"
#include "kube/kinds.h"
#include "kube/quota.h"

/* Webhooks add to a pod, so only what the template has beyond it is a change. */
static bool asks_for_more(struct atoms *atoms, const struct pod_spec *template,
                          const struct pod_spec *own)
{
    quantities wanted = pod_spec_total(atoms, template, false, NULL),
               has = pod_spec_total(atoms, own, false, NULL);
    bool is_more = (template->required_nodes && !own->required_nodes) ||
                   list_count(template->terms) > list_count(own->terms) ||
                   list_count(template->spreads) > list_count(own->spreads);
    EACH (i, wanted)
        is_more |=
            quantity_millis(wanted[i]) > quantity_millis(quantities_find(has, wanted[i]->name));
    EACH (i, template->node_selector)
        is_more |= !list_has(own->node_selector, template->node_selector[i]);
    return is_more;
}

static struct admitted work_out(struct kube *kube, const struct pod *pod)
{
    const struct workload *maker = world_maker_of(kube, pod);
    struct pod_spec spec = *pod->spec;
    if (maker && maker->pinned_node)
        spec.demanded_node = maker->pinned_node;
    if (maker && maker->spec && asks_for_more(kube->atoms, maker->spec, pod->spec))
        spec.unmodelled =
            atom_format(kube->atoms,
                        "the template of %s asks for more than this pod, which is all that is "
                        "copied",
                        kube_describe(kube, &maker->object));
    return admission_readmit(kube, pod_spec_make(kube->atoms, &spec), pod->object.namespace);
}

static const struct admitted *recall(struct kube *kube, struct map *memo, const struct pod *pod)
{
    const void *both[] = {pod->spec, pod->object.owner};
    struct map_slot *slot = must_slot(memo, atom_record(kube->atoms, both, sizeof both, 2));
    if (!slot->constant) {
        struct admitted admitted = work_out(kube, pod);
        slot->constant = atom_record(kube->atoms, &admitted, sizeof admitted, 2);
    }
    return slot->constant;
}

struct pod *successor_admit(struct kube_scene *ks, const struct pod *pod, const char **refusal)
{
    struct kube *kube = ks->kube;
    struct pod *copy = kube_scene_copy(ks, pod);
    const struct admitted *admitted = recall(kube, &ks->successors, pod);
    if (pod->object.owner_kind == KIND_OTHER || pod->object.owner_kind == KIND_POD)
        ASSUME(kube, "a controller of any kind makes its pods alike, and replaces them");
    copy->spec = admitted->spec;
    *refusal = admitted->refusal ? admitted->refusal : quota_admit_pod(kube, copy);
    return copy;
}

const char *successor_doubt(struct kube *kube, struct map *memo, const struct pod *victim,
                            const char *node)
{
    const struct admitted *admitted = recall(kube, memo, victim);
    const char *refusal = admitted->refusal;
    if (!refusal) {
        struct pod next = *victim;
        next.spec = admitted->spec;
        size_t mark = trail_begin(&kube->trail);
        quota_release_pod(kube, victim);
        refusal = quota_admit_pod(kube, &next);
        trail_undo(&kube->trail, mark);
    }
    const char *pinned = admitted->spec->demanded_node;
    if (refusal)
        return atom_format(kube->atoms, "is evicted, and its replacement would be refused: %s",
                           refusal);
    if (pinned && pinned != node)
        return atom_format(kube->atoms, "is evicted, and its template names the node %s", pinned);
    return admitted->spec->unmodelled != victim->spec->unmodelled ? admitted->spec->unmodelled
                                                                  : NULL;
}

const char *successor_next_lone_claim(struct kube *kube, const struct pod *pod, size_t *cursor)
{
    while (*cursor < list_count(pod->spec->volumes)) {
        const char *name = pod->spec->volumes[(*cursor)++]->claim;
        const struct claim *claim =
            name ? store_get(&kube->store, KIND_CLAIM, kube_key(kube, pod->object.namespace, name))
                 : NULL;
        const struct volume *volume =
            claim ? store_get(&kube->store, KIND_VOLUME, claim->volume) : NULL;
        if (volume && volume->handle && claim->spec->access_modes == READ_WRITE_ONCE)
            return claim->object.key;
    }
    return NULL;
}
