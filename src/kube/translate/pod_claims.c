/* Implements pod_claims.h. */
#include "kube/translate/pod_claims.h"

#include <ctype.h>

enum {
    MAX_STEM_LENGTH = 200 /* of the part of a claim's name that is its pod's */
};

static struct claim_source generated_source(struct kube *kube, const struct pod *pod,
                                            const struct pod_claim *entry,
                                            const struct resource_claim *claim)
{
    const struct object *object = &claim->base.object;
    if (object->owner != pod->object.key || object->owner_kind != KIND_POD)
        return (struct claim_source){
            .claim_key = object->key,
            .failure = atom_format(kube->atoms,
                                   "ResourceClaim %s was not created for pod %s (pod is not owner)",
                                   object->key, pod->object.key)};
    bool is_ordinary = !claim_is_allocated(claim) && !object->terminating &&
                       !claim->base.unmodelled && !dra_first_gate_off(kube, claim->base.features);
    return is_ordinary ? (struct claim_source){entry->name, .spec = claim->spec}
                       : (struct claim_source){.claim_key = object->key};
}

static struct claim_source source_of(struct kube *kube, const struct pod *pod,
                                     const struct pod_claim *entry)
{
    const char *namespace = pod->object.namespace;
    if (entry->claim)
        return (struct claim_source){.claim_key = kube_key(kube, namespace, entry->claim)};
    if (!entry->template)
        return (struct claim_source){entry->name};
    bool is_pending = !pod->node || pod->live.is_assumed;
    const struct resource_claim *claim =
        is_pending ? pod_generated_claim(kube, pod, entry->name) : NULL;
    if (claim)
        return generated_source(kube, pod, entry, claim);
    return (struct claim_source){entry->name,
                                 .template_key = kube_key(kube, namespace, entry->template)};
}

const char *pod_extended_claim_key(struct kube *kube, const struct pod *pod)
{
    const char *stated = pod_extended_claim_name(kube, pod);
    if (stated)
        return kube_key(kube, pod->object.namespace, stated);
    const char *name = object_name(&pod->object);
    size_t length = text_clip(name, MAX_STEM_LENGTH);
    while (length && !isalnum((unsigned char)name[length - 1]))
        length--;
    return atom_format(kube->atoms, "%s/%.*s-extended-resources-%.8s", pod->object.namespace,
                       (int)length, name, pod->object.uid ? pod->object.uid : "");
}

static void add_extended_source(struct kube *kube, const struct pod *pod)
{
    if (!pod->live.is_ours || !kube->store.kinds[KIND_RESOURCE_CLAIM].by_key.count)
        return;
    const char *key = pod_extended_claim_key(kube, pod);
    const struct resource_claim *claim = store_get(&kube->store, KIND_RESOURCE_CLAIM, key);
    if (claim && claim->allocation)
        list_add(kube->atoms,
                 ATOM(kube->atoms, struct claim_source, .claim_key = key, .is_extended = true));
}

LIST(struct claim_source) pod_claim_sources(struct kube *kube, const struct pod *pod)
{
    LIST(struct pod_claim) entries = pod->spec->device_claims;
    size_t begin = list_begin(kube->atoms);
    EACH (i, entries) {
        if (pod_claim_is_unneeded(pod, entries[i]))
            continue;
        struct claim_source source = source_of(kube, pod, entries[i]);
        list_add(kube->atoms, ATOM_OF(kube->atoms, struct claim_source, &source));
    }
    add_extended_source(kube, pod);
    return list_end_distinct(kube->atoms, begin);
}

const struct resource_claim *claim_source_object(struct kube *kube, const struct pod *pod,
                                                 const struct claim_source *source)
{
    return source->spec ? pod_generated_claim(kube, pod, source->entry)
           : source->claim_key
               ? store_get(&kube->store, KIND_RESOURCE_CLAIM, source->claim_key)
               : store_get(&kube->store, KIND_RESOURCE_CLAIM_TEMPLATE, source->template_key);
}

const char *pod_claim_key(struct kube *kube, const struct pod *pod, size_t index)
{
    LIST(struct claim_source) sources = pod_claim_sources(kube, pod);
    if (index >= list_count(sources))
        return atom_format(kube->atoms, "%s-extended-resources", pod->object.key);
    const struct claim_source *source = sources[index];
    return source->claim_key ? source->claim_key
           : source->spec    ? claim_source_object(kube, pod, source)->base.object.key
                             : atom_format(kube->atoms, "%s-%s", pod->object.key, source->entry);
}

const struct dra_alternative *pod_claim_alternative(struct kube *kube, const struct pod *pod,
                                                    size_t claim, size_t request, size_t option)
{
    LIST(struct claim_source) sources = pod_claim_sources(kube, pod);
    const struct resource_claim *object =
        claim < list_count(sources) ? claim_source_object(kube, pod, sources[claim]) : NULL;
    LIST(struct dra_request) requests = object && object->spec ? object->spec->requests : NULL;
    return request < list_count(requests) && option < list_count(requests[request]->alternatives)
               ? requests[request]->alternatives[option]
               : NULL;
}
