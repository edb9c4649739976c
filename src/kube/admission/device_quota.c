/* Follows upstream's claimEvaluator. */
#include "kube/admission/device_quota.h"

#define CLAIM_COUNT "count/resourceclaims.resource.k8s.io"
#define DEVICES_OF_CLASS ".deviceclass.resource.k8s.io/devices"

static quantities add(struct atoms *atoms, quantities total, const char *name, millis count,
                      enum merge_mode how)
{
    return quantities_merge(atoms, total, list_of_one(atoms, quantity_make(atoms, name, count)),
                            how);
}

/* Since 1.35 a class's devices also count as the extended resources that it serves. For the claim
 * that serves a pod's `requests`, what the pod is charged itself is left out. */
static quantities add_devices(struct kube *kube, quantities total, const char *class_name,
                              int64_t count, quantities requests, enum merge_mode how)
{
    struct atoms *atoms = kube->atoms;
    millis amount = (millis)count * 1000;
    total = add(atoms, total, atom_format(atoms, "%s" DEVICES_OF_CLASS, class_name), amount, how);
    if (!kube_is_at_least(kube, 35) || !kube_gate(kube, GATE_DRA_EXTENDED_RESOURCE))
        return total;
    const struct device_class *class = store_get(&kube->store, KIND_DEVICE_CLASS, class_name);
    const char *const resources[] = {atom_format(atoms, CLASS_RESOURCE_PREFIX "%s", class_name),
                                     class ? class->extended_resource : NULL};
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        if (resources[i] && !quantities_find(requests, resources[i]))
            total = add(atoms, total, atom_format(atoms, "requests.%s", resources[i]), amount, how);
    return total;
}

quantities device_quota_of_claim(struct kube *kube, const struct resource_claim *claim)
{
    const struct object *object = &claim->base.object;
    const struct pod *owner =
        object->owner_kind == KIND_POD ? store_get(&kube->store, KIND_POD, object->owner) : NULL;
    quantities of_pod = owner && pod_extended_claim(kube, owner) == claim
                            ? pod_spec_total(kube->atoms, owner->spec, false, NULL)
                            : NULL;
    quantities total = NULL;
    EACH (r, object->is_unreadable ? NULL : claim->spec->requests) {
        LIST(struct dra_alternative) alternatives = claim->spec->requests[r]->alternatives;
        quantities most = NULL;
        EACH (i, alternatives)
            most = add_devices(kube, most, alternatives[i]->class_name,
                               alternatives[i]->count ? alternatives[i]->count : MAX_CLAIM_DEVICES,
                               of_pod, KEEP_GREATER);
        total = quantities_merge(kube->atoms, total, most, ADD_UP);
    }
    return total;
}

static quantities add_claim(struct kube *kube, quantities total, quantities devices)
{
    return add(kube->atoms, quantities_merge(kube->atoms, total, devices, ADD_UP),
               atom_text(kube->atoms, CLAIM_COUNT), 1000, ADD_UP);
}

static bool is_on_some_node(const struct kube *kube, const char *resource)
{
    EACH_IN (i, &kube->cluster->resources)
        if (kube->cluster->resources.at[i]->name == resource)
            return kube->cluster->resources.at[i]->total_capacity > 0;
    return false;
}

/* Before 1.35, an init container does not hand its devices on to the later containers. */
int64_t extended_device_count(struct kube *kube, const struct pod_spec *pod, const char *resource)
{
    millis most =
        quantity_millis(quantities_find(pod_spec_total(kube->atoms, pod, false, NULL), resource));
    millis sum = 0;
    EACH (i, kube_is_at_least(kube, 35) ? NULL : pod->containers)
        sum += quantity_millis(quantities_find(pod->containers[i]->requests, resource));
    return (int64_t)wide_min((wide_max(most, sum) + 999) / 1000, INT32_MAX);
}

static quantities devices_for_extended_resources(struct kube *kube, const struct pod_spec *pod)
{
    if (!kube->store.kinds[KIND_DEVICE_CLASS].by_key.count)
        return NULL;
    quantities requests = pod_spec_total(kube->atoms, pod, false, NULL), total = NULL;
    EACH (i, requests) {
        const char *name = requests[i]->name;
        const struct device_class *class = device_class_serving(kube, name);
        if (class && quantity_millis(requests[i]) && !is_on_some_node(kube, name))
            total = add_devices(kube, total, class->base.object.key,
                                extended_device_count(kube, pod, name), requests, ADD_UP);
    }
    return total;
}

quantities device_quota_of_pod(struct kube *kube, const struct pod *pod, enum pod_claims which)
{
    quantities total = NULL;
    EACH (i, pod->spec->device_claims) {
        const struct pod_claim *entry = pod->spec->device_claims[i];
        const struct resource_claim *claim = pod_generated_claim(kube, pod, entry->name);
        if (which == MISSING_CLAIMS && (claim || pod_claim_is_unneeded(pod, entry)))
            continue;
        claim = which == EXISTING_CLAIMS ? claim : pod_claim_template(kube, pod, entry);
        total = claim ? add_claim(kube, total, device_quota_of_claim(kube, claim)) : total;
    }
    const struct resource_claim *claim = pod_extended_claim(kube, pod);
    quantities extended = which == EXISTING_CLAIMS && claim ? device_quota_of_claim(kube, claim)
                          : which == CLAIMS_OF_NEW_POD || (which == MISSING_CLAIMS && !claim)
                              ? devices_for_extended_resources(kube, pod->spec)
                              : NULL;
    return extended ? add_claim(kube, total, extended) : total;
}

bool device_quota_depends_on_node(struct kube *kube, const char *namespace, const char *resource)
{
    if (!is_on_some_node(kube, resource))
        return false;
    const char *class = device_class_serving(kube, resource)->base.object.key;
    quantities requests = list_of_one(kube->atoms, quantity_make(kube->atoms, resource, 1000));
    quantities charge = add_claim(kube, NULL, add_devices(kube, NULL, class, 1, requests, ADD_UP));
    EACH_OBJECT (struct resource_quota, quota, &kube->store, KIND_RESOURCE_QUOTA)
        EACH (i, quota->object.namespace == namespace ? charge : NULL)
            if (quantities_find(quota->hard, charge[i]->name))
                return true;
    return false;
}
