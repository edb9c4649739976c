/* Has a rule for each kind, which says whether an object of it bears on an answer about one pod. */
#include "kube/whatif/unknown_values.h"

#include "kube/objects/cards.h"
#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"

static bool may_select(const struct kube *kube, selector pods, const struct pod *pod)
{
    return list_has(pods, unknown_requirement(kube->atoms)) && selector_matches(pods, pod->labels);
}

/* Returns whether an anti-affinity that we do not fully know is taken to repel the pod. */
static bool may_repel(const struct kube *kube, const struct pod *other, const struct pod *pod)
{
    EACH (i, other->node && !other->finished ? other->spec->terms : NULL) {
        const struct pod_term *term = other->spec->terms[i];
        bool covers_namespace =
            term->has_namespace_selector ||
            (term->namespaces ? list_has(term->namespaces, pod->object.namespace)
                              : other->object.namespace == pod->object.namespace);
        if (term->kind == TERM_REQUIRED_ANTI_AFFINITY && covers_namespace &&
            selector_matches(term->pods, pod->labels) &&
            (list_has(term->pods, unknown_requirement(kube->atoms)) ||
             list_has(term->namespace_selector, unknown_requirement(kube->atoms))))
            return true;
    }
    return false;
}

/* Returns whether the pod might use the node, but for a taint with an unknown effect. */
static bool may_be_kept_off(struct kube *kube, const struct kube_node *node, const struct pod *pod)
{
    LIST(struct taint) taints = labels_value(node->labels, kube->names.taints);
    bool is_kept_off = false;
    EACH (i, taints) {
        if (taints[i]->soft || taint_is_tolerated(taints[i], pod->spec->tolerations))
            continue;
        if (text_is_one_of(taints[i]->effect, "NoSchedule NoExecute"))
            return false;
        is_kept_off = true;
    }
    quantities requests = pod_spec_total(kube->atoms, pod->spec, false, NULL);
    const char *const always_counted[] = {kube->names.cpu, kube->names.memory};
    for (size_t i = 0; i < COUNT_OF(always_counted); i++)
        is_kept_off &= quantity_millis(quantities_find(requests, always_counted[i])) <=
                       quantity_millis(quantities_find(node->allocatable, always_counted[i]));
    struct node_matchers wanted = pod_spec_nodes(kube->atoms, pod->spec);
    return is_kept_off && matcher_matches(wanted.first, node->labels) &&
           matcher_matches(wanted.second, node->labels);
}

static bool bears_on_claim(const struct object *object, const struct claim *claim)
{
    const char *class = claim->spec->class_name;
    const struct volume *volume = (const void *)object;
    switch (object->kind) {
    case KIND_CLAIM:
        return object == &claim->object;
    case KIND_VOLUME:
        return claim->volume   ? claim->volume == object->key
               : volume->claim ? volume->claim == claim->object.key
                               : text_is(class ? class : "",
                                         volume->spec->class_name ? volume->spec->class_name : "");
    case KIND_STORAGE_CLASS:
        return !claim->is_bound && class == object->key;
    case KIND_STORAGE_CAPACITY:
        return !claim->is_bound && class == ((const struct storage_capacity *)object)->class_name;
    default:
        return true;
    }
}

static bool bears_on_volumes(struct kube *kube, const struct object *object, const struct pod *pod)
{
    EACH (i, pod->spec->volumes) {
        const struct claim *claim = pod_volume_claim(kube, pod, i);
        if (claim && bears_on_claim(object, claim))
            return true;
    }
    return false;
}

static bool may_call_webhook(const struct kube *kube, const struct webhook_config *config,
                             const struct pod *pod)
{
    EACH (i, config->webhooks) {
        const struct webhook *webhook = config->webhooks[i];
        if (may_select(kube, webhook->pods, pod) ||
            (list_has(webhook->namespaces, unknown_requirement(kube->atoms)) &&
             selector_matches(webhook->pods, pod->labels)))
            return true;
    }
    return false;
}

static bool bears_on(struct kube *kube, const struct object *object, const struct pod *pod,
                     bool fits)
{
    bool is_new = pod->object.proposed, is_beside = object->namespace == pod->object.namespace;
    if (kind_has(object->kind, KIND_IS_OF_KUEUE)) /* kube/kueue doubts the pods that it governs */
        return false;
    if (kind_has(object->kind, KIND_IS_FOR_AUTOSCALERS)) /* its group is in doubt instead */
        return false;
    if (object->kind == KIND_KAI_QUEUE)
        return text_is(pod->spec->scheduler, KAI_SCHEDULER);
    if (object->kind == KIND_KAI_GROUP || object->kind == KIND_KAI_TOPOLOGY) /* as does kube/kai */
        return false;
    if (object->is_unreadable)
        return is_beside || !object->namespace || object->kind == KIND_STORAGE_CAPACITY;
    if (kind_is_workload(object->kind))
        return is_new && pod->object.owner_kind == object->kind && pod->object.owner == object->key;
    switch (object->kind) {
    case KIND_POD: /* a replacement is a copy, which has the same `unknown_value` */
        return !fits && ((is_beside && pod->object.unknown_value == object->unknown_value &&
                          (pod->object.key == object->key ||
                           (is_new && pod->object.owner == object->owner))) ||
                         may_repel(kube, (const void *)object, pod));
    case KIND_NODE:
        return !fits && may_be_kept_off(kube, (const void *)object, pod);
    case KIND_PRIORITY_CLASS:
        return is_new && pod->spec->priority_class == object->key && !fits;
    case KIND_RUNTIME_CLASS:
        return is_new && pod->spec->runtime_class == object->key && !fits;
    case KIND_RESOURCE_QUOTA:
        return is_new && is_beside && fits;
    case KIND_WEBHOOK_CONFIG:
        return is_new && may_call_webhook(kube, (const void *)object, pod);
    case KIND_CLAIM:
    case KIND_VOLUME:
    case KIND_STORAGE_CLASS:
    case KIND_STORAGE_CAPACITY:
        return bears_on_volumes(kube, object, pod);
    case KIND_HYPER_NODE:
        return pod->batch.role && pod->batch.role->job->def.topology;
    case KIND_DISRUPTION_BUDGET: /* preemption only prefers to spare a budget */
    case KIND_VOLCANO_GROUP:     /* its members are in doubt through its `unmodelled` */
    case KIND_COSCHEDULING_GROUP:
        return false;
    default:
        return true;
    }
}

/* Returns NULL if the object has since been deleted, or replaced by one that we know. */
static const struct object *object_at(const struct kube *kube, size_t index)
{
    struct object_id id = kube->store.unknown_values.at[index];
    const struct object *object = store_get(&kube->store, id.kind, id.key);
    return object && object->unknown_value ? object : NULL;
}

bool unknown_values_note(struct kube *kube, const struct pod *pod, bool fits)
{
    EACH_IN (i, &kube->store.unknown_values) {
        const struct object *object = object_at(kube, i);
        if (object && bears_on(kube, object, pod, fits)) {
            kube_doubt_unassumable(kube, kube_describe(kube, object), object->unknown_value);
            return true;
        }
    }
    return false;
}

bool unknown_values_note_eviction(struct kube *kube, const struct pod *pod)
{
    EACH_IN (i, &kube->store.unknown_values) {
        const struct object *object = object_at(kube, i);
        if (!object || object->kind != KIND_DISRUPTION_BUDGET ||
            object->namespace != pod->object.namespace)
            continue;
        /* Apart from its selector, only its policy for unready pods can be unknown. */
        selector pods = ((const struct disruption_budget *)object)->pods;
        if (may_select(kube, pods, pod) || (pod->unready && selector_matches(pods, pod->labels))) {
            kube_doubt_unassumable(kube, kube_describe(kube, object), object->unknown_value);
            return true;
        }
    }
    return false;
}
