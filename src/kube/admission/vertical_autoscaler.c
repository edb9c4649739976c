/* Resizes containers as the VerticalPodAutoscaler's admission controller does. */
#include "kube/admission/vertical_autoscaler.h"

#include "kube/admission/limit_range.h"

const struct vertical_autoscaler *vertical_autoscaler_of(struct kube *kube,
                                                         const struct object *workload)
{
    const char *key = workload->owner ? workload->owner : workload->key;
    enum kind kind = workload->owner ? workload->owner_kind : workload->kind;
    EACH_OBJECT (struct vertical_autoscaler, autoscaler, &kube->store, KIND_VERTICAL_AUTOSCALER)
        if (autoscaler->target == key && autoscaler->target_kind == kind && !autoscaler->is_off)
            return autoscaler;
    return NULL;
}

static const struct container_resource_policy *
policy_for(const struct vertical_autoscaler *autoscaler, const char *container)
{
    static const struct container_resource_policy none;
    const struct container_resource_policy *found = &none;
    EACH (i, autoscaler->policies) {
        if (autoscaler->policies[i]->container == container)
            return autoscaler->policies[i];
        found = text_is(autoscaler->policies[i]->container, "*") ? autoscaler->policies[i] : found;
    }
    return found;
}

static quantities with_amount(struct atoms *atoms, quantities list, const char *name, millis value)
{
    return quantities_merge(atoms, list_of_one(atoms, quantity_make(atoms, name, value)), list,
                            KEEP_FIRST);
}

/* Resizes one resource of one container. The limit keeps its ratio to the request, unless the
 * policy is RequestsOnly; then the limit caps the request. */
static void resize(struct atoms *atoms, const struct container_resource_policy *policy,
                   const struct container *recommended, const char *name,
                   struct container_bounds bounds, struct container *container)
{
    const struct quantity *target =
        recommended ? quantities_find(recommended->requests, name) : NULL;
    const struct quantity *max = quantities_find(policy->max, name);
    millis old = quantity_millis(quantities_find(container->requests, name));
    millis limit = quantity_millis(quantities_find(container->limits, name));
    millis min = quantity_millis(quantities_find(policy->min, name));
    millis request = target ? quantity_millis(target) : old;
    request = request < min ? min : request;
    request = max && request > quantity_millis(max) ? quantity_millis(max) : request;
    /* The request must stay within the LimitRange, and so must the limit that scales with it. */
    millis cap = limit > old && old && !policy->requests_only
                     ? (millis)((double)bounds.max * (double)old / (double)limit)
                     : bounds.max;
    request = request < bounds.min && target ? bounds.min : request;
    request = cap && request > cap ? cap : request;
    request = policy->requests_only && limit && request > limit ? limit : request;
    if (request == old)
        return;
    container->requests = with_amount(atoms, container->requests, name, request);
    if (limit && !policy->requests_only)
        container->limits = with_amount(
            atoms, container->limits, name,
            old ? request + (millis)((double)(limit - old) / (double)old * (double)request)
                : request);
}

void vertical_autoscaler_resize(struct kube *kube, const struct vertical_autoscaler *autoscaler,
                                struct pod_spec *spec)
{
    struct atoms *atoms = kube->atoms;
    const char *const names[] = {atom_text(atoms, "cpu"), atom_text(atoms, "memory")};
    size_t begin = list_begin(atoms);
    EACH (c, spec->containers) {
        struct container container = *spec->containers[c];
        const struct container_resource_policy *policy = policy_for(autoscaler, container.name);
        for (size_t i = 0;
             container.role == APP_CONTAINER && !policy->is_off && i < COUNT_OF(names); i++)
            if (!policy->resources || list_has(policy->resources, names[i]))
                resize(atoms, policy, containers_find(autoscaler->recommended, container.name),
                       names[i], limit_range_bounds(kube, autoscaler->object.namespace, names[i]),
                       &container);
        list_add(atoms, container_make(atoms, &container));
    }
    spec->containers = list_end(atoms, begin);
}
