/* Implements device_lookups.h. */
#include "kube/objects/device_lookups.h"

#include "base/core/bits.h"

const char *dra_first_gate_off(const struct kube *kube, uint64_t features)
{
    EACH_BIT (gate, features & ~(uint64_t)kube->version.gates)
        return gate_name((enum gate)gate);
    return NULL;
}

static int64_t created_at(const struct device_class *class)
{
    return class->base.object.proposed && !class->base.object.created ? INT64_MAX
                                                                      : class->base.object.created;
}

/* Of several classes with the name, the newest serves it, and then the first by name. */
const struct device_class *device_class_serving(struct kube *kube, const char *resource)
{
    if (!kube->store.kinds[KIND_DEVICE_CLASS].by_key.count ||
        dra_first_gate_off(kube, DRA_CORE | DRA_EXTENDED_RESOURCE))
        return NULL;
    if (text_begins(resource, CLASS_RESOURCE_PREFIX))
        return store_get(&kube->store, KIND_DEVICE_CLASS,
                         atom_text(kube->atoms, resource + strlen(CLASS_RESOURCE_PREFIX)));
    const struct device_class *newest = NULL;
    EACH_OBJECT (struct device_class, class, &kube->store, KIND_DEVICE_CLASS)
        if (class->extended_resource == resource &&
            (!newest || created_at(class) > created_at(newest)))
            newest = class;
    return newest;
}

const struct resource_claim *pod_generated_claim(struct kube *kube, const struct pod *pod,
                                                 const char *entry)
{
    const char *name = labels_value(pod->generated_claims, entry);
    return name ? store_get(&kube->store, KIND_RESOURCE_CLAIM,
                            kube_key(kube, pod->object.namespace, name))
                : NULL;
}

const char *pod_extended_claim_name(struct kube *kube, const struct pod *pod)
{
    return labels_value(pod->generated_claims, atom_private(kube->atoms, KEY_EXTENDED_CLAIM));
}

const struct resource_claim *pod_extended_claim(struct kube *kube, const struct pod *pod)
{
    return pod->generated_claims
               ? pod_generated_claim(kube, pod, atom_private(kube->atoms, KEY_EXTENDED_CLAIM))
               : NULL;
}

const struct resource_claim *pod_claim_template(struct kube *kube, const struct pod *pod,
                                                const struct pod_claim *entry)
{
    return entry->template ? store_get(&kube->store, KIND_RESOURCE_CLAIM_TEMPLATE,
                                       kube_key(kube, pod->object.namespace, entry->template))
                           : NULL;
}

bool pod_claim_is_unneeded(const struct pod *pod, const struct pod_claim *entry)
{
    return entry->template && text_is(labels_value(pod->generated_claims, entry->name), "");
}
