#include "kube/whatif/successor.h"

#include "kube/controllers/readiness.h"
#include "kube/objects/kinds.h"
#include "kube/translate/quota.h"
#include "kube/translate/vertical.h"
#include "kube/translate/webhooks.h"
#include "kube/translate/world.h"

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

/* A Job keeps its template, and so does a Deployment's ReplicaSet. */
static bool may_have_other_template(const struct pod *pod, const struct workload *maker)
{
    if (maker->update_revision)
        return kube_label(pod->labels, "controller-revision-hash") != maker->update_revision;
    return maker->object.kind != KIND_JOB && maker->object.owner_kind != KIND_DEPLOYMENT;
}

/* A LimitRange may have other defaults by now. */
static LIST(struct container) without_defaults(struct atoms *atoms, const struct pod_spec *own,
                                               const struct pod_spec *template)
{
    size_t begin = list_begin(atoms);
    EACH (i, own->containers) {
        struct container container = *own->containers[i];
        const struct container *stated = containers_find(template->containers, container.name);
        container.requests = stated ? stated->requests : container.requests;
        container.limits = stated ? stated->limits : container.limits;
        list_add(atoms, container_make(atoms, &container));
    }
    return list_end(atoms, begin);
}

static struct admitted work_out(struct kube *kube, const struct pod *pod)
{
    const struct workload *maker = world_maker_of(kube, pod);
    struct pod_spec spec = *pod->spec;
    if (maker && maker->pinned_node)
        spec.demanded_node = maker->pinned_node;
    if (maker && maker->spec && !pod->source) {
        spec.add_on = maker->spec->add_on;
        spec.gates = maker->spec->gates;
        if (pod->was_defaulted && store_shows(&kube->store, KIND_LIMIT_RANGE))
            spec.containers = without_defaults(kube->atoms, &spec, maker->spec);
        if (may_have_other_template(pod, maker) && !vertical_autoscaler_of(kube, &maker->object) &&
            asks_for_more(kube->atoms, maker->spec, &spec))
            spec.unmodelled = atom_format(
                kube->atoms,
                "the template of %s asks for more than this pod, which is all that is copied",
                kube_describe(kube, &maker->object));
    }
    return admission_readmit(kube, pod_spec_make(kube->atoms, &spec), pod);
}

const struct admitted *successor_of(struct stage *stage, const struct pod *pod)
{
    struct kube *kube = stage->kube;
    const void *both[] = {pod->spec, pod->object.owner};
    struct map_slot *slot =
        must_slot(&stage->successors, atom_array(kube->atoms, both, COUNT_OF(both)));
    if (!slot->constant) {
        struct admitted admitted = work_out(kube, pod);
        slot->constant = ATOM_OF(kube->atoms, struct admitted, &admitted);
    }
    return slot->constant;
}

/* The keys of a StatefulSet's dumped pods that were not ready or had no node. */
static LIST(char) unready_pods_of(struct stage *stage, const char *set)
{
    struct kube *kube = stage->kube;
    if (!must_slot(&stage->unready_pods, kube)->number++) {
        EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
            if (pod->object.owner_kind != KIND_STATEFUL_SET || pod->finished ||
                (pod->node && !pod->unready))
                continue;
            struct map_slot *slot = must_slot(&stage->unready_pods, pod->object.owner);
            slot->constant =
                list_join(kube->atoms, slot->constant, list_of_one(kube->atoms, pod->object.key));
        }
    }
    return map_get(&stage->unready_pods, set);
}

/* The next of them, from `*cursor` on, that the controller would wait for before it makes the pod.
 * A StatefulSet is ordered unless it says otherwise. */
static const struct pod *next_awaited(struct stage *stage, const struct pod *pod, size_t *cursor)
{
    const struct workload *set = world_maker_of(stage->kube, pod);
    bool is_ordered = pod->object.owner_kind == KIND_STATEFUL_SET && (!set || set->is_ordered);
    LIST(char) keys = is_ordered ? unready_pods_of(stage, pod->object.owner) : NULL;
    while (*cursor < list_count(keys)) {
        const struct pod *other = store_get(&stage->kube->store, KIND_POD, keys[(*cursor)++]);
        if (!other->stopped && pod_ordinal(other) < pod_ordinal(pod))
            return other;
    }
    return NULL;
}

static const char *count_loss(struct kube *kube, const struct pod *pod)
{
    struct workload *job = (struct workload *)world_maker_of(kube, pod);
    if (!job)
        return NULL;
    TRAIL(&kube->trail, job->losses);
    return ++job->losses > job->spare_losses
               ? atom_format(kube->atoms,
                             "the Job %s loses more pods than its backoffLimit allows, and fails",
                             job->object.key)
               : NULL;
}

const char *successor_withheld(struct stage *stage, const struct pod *pod)
{
    struct kube *kube = stage->kube;
    const char *deadlock = webhooks_refusal(kube, pod->object.namespace, pod->labels, pod);
    if (deadlock)
        return deadlock;
    if (pod->object.owner_kind == KIND_JOB)
        return count_loss(kube, pod);
    const struct pod *other;
    for (size_t cursor = 0;
         world_maker_of(kube, pod) && (other = next_awaited(stage, pod, &cursor));) {
        bool is_stuck =
            !other->node && other->task != NO_TASK && world_node_of(kube, other) == NO_NODE;
        if (is_stuck || readiness_is_lacking(kube, other))
            return atom_format(kube->atoms, "its controller waits for %s, which %s",
                               other->object.key, is_stuck ? "fits nowhere" : READINESS_HINT);
    }
    return NULL;
}

void successor_note_doubts(struct stage *stage, const struct pod *pod)
{
    struct kube *kube = stage->kube;
    enum kind kind = pod->object.owner_kind;
    admission_note_absent(kube);
    if (!kind_is_workload(kind) && !kind_is_ensemble(kind))
        kube_doubt(kube, ASSUME_OWNERS, kube_describe(kube, &pod->object),
                   atom_format(kube->atoms,
                               "belongs to %s, whose kind is not known to make a pod like it",
                               pod->object.owner));
    const struct pod *other;
    for (size_t cursor = 0; (other = next_awaited(stage, pod, &cursor));) {
        readiness_note_doubt(kube, other);
        if (!world_maker_of(kube, pod) && readiness_is_lacking(kube, other))
            kube_doubt(kube, ASSUME_READY, kube_describe(kube, &other->object),
                       atom_text(kube->atoms, "is not ready, and its StatefulSet, which is not in "
                                              "the dump, may wait for it"));
    }
}

const char *successor_failure(struct stage *stage, const struct pod *victim)
{
    struct kube *kube = stage->kube;
    const struct admitted *admitted = successor_of(stage, victim);
    const char *refusal = admitted->refusal, *pinned = admitted->spec->demanded_node;
    struct pod next = *victim;
    next.spec = admitted->spec;
    size_t mark = trail_begin(&kube->trail);
    quota_release_pod(kube, victim);
    refusal = refusal ? refusal : successor_withheld(stage, victim);
    refusal = refusal ? refusal : quota_admit_pod(kube, &next);
    trail_undo(&kube->trail, mark);
    if (!refusal && pinned && pinned != world_node_name(kube, world_node_of(kube, victim)))
        return atom_format(kube->atoms, "its template names the node %s", pinned);
    return refusal ? refusal : stage_hindrance(stage, victim);
}

void successor_note_victim_doubts(struct stage *stage, const struct pod *victim)
{
    struct kube *kube = stage->kube;
    const struct pod_spec *next = successor_of(stage, victim)->spec;
    successor_note_doubts(stage, victim);
    if (next->unmodelled != victim->spec->unmodelled)
        kube_doubt(kube, (enum assumption)next->assumption, kube_describe(kube, &victim->object),
                   next->unmodelled);
    else if (asks_for_more(kube->atoms, next, victim->spec) || next->gates || next->add_on)
        kube_note_unknown(
            kube, kube_describe(kube, &victim->object),
            atom_text(kube->atoms,
                      "is evicted, and its replacement would ask for more than it does"));
}
