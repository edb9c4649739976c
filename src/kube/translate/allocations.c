/* Implements allocations.h. */
#include "kube/translate/allocations.h"

#include "kube/translate/pod_claims.h"
#include "kube/translate/translate.h"
#include "sched/engine/device_grants.h"

const struct device_id *allocation_device_id(struct kube *kube, const struct dra_result *result)
{
    return ATOM(kube->atoms, struct device_id, result->driver, result->pool, result->device);
}

static const struct allocated_device *allocated_device_of(struct kube *kube,
                                                          const struct dra_result *result)
{
    struct atoms *atoms = kube->atoms;
    bool is_share = result->is_share && kube_gate(kube, GATE_DRA_CONSUMABLE_CAPACITY);
    size_t begin = list_begin(atoms);
    EACH (i, is_share ? result->consumed : NULL)
        list_add(atoms, ATOM(atoms, struct device_amount, result->consumed[i]->name,
                             device_amount_of(result->consumed[i])));
    LIST(struct device_amount) consumed = list_end(atoms, begin);
    return ATOM(atoms, struct allocated_device, allocation_device_id(kube, result), consumed,
                result->has_admin_access ? ACCESS_ADMIN
                : is_share               ? ACCESS_SHARE
                                         : ACCESS_WHOLE);
}

/* Returns the node that the allocation's selector names, or NULL. */
static const char *selected_node(const struct kube *kube, matcher nodes)
{
    const struct requirement *only =
        list_count(nodes) == 1 && list_count(nodes[0]) == 1 ? nodes[0][0] : NULL;
    return only && only->key == kube->names.name && only->test == TEST_IN && only->labels
               ? only->labels[0]->value
               : NULL;
}

const struct grant *allocation_grant(struct kube *kube, const struct resource_claim *claim)
{
    LIST(struct dra_result) results = claim->allocation->results;
    struct device_allocation allocation = {.node = selected_node(kube, claim->allocation->nodes)};
    size_t begin = list_begin(kube->atoms);
    EACH (i, claim->base.object.is_unreadable ? NULL : results) {
        const struct allocated_device *device = allocated_device_of(kube, results[i]);
        const struct placed_pool *placed = device_pool_of(kube, device->id);
        allocation.node = placed && placed->node ? placed->node : allocation.node;
        list_add(kube->atoms, device);
    }
    allocation.devices = list_end(kube->atoms, begin);
    return ATOM(kube->atoms, struct grant, .claim = claim->base.object.key,
                .usable_on = claim->allocation->nodes,
                .devices = ATOM_OF(kube->atoms, struct device_allocation, &allocation));
}

/* Adds a claim's grant to the list that is being built. `name` is NULL if it is not known. */
static void add_grant(struct kube *kube, const struct pod *pod, const char *name)
{
    struct map *unknowns = &kube->translate->devices.unknowns;
    const struct resource_claim *claim =
        name ? store_get(&kube->store, KIND_RESOURCE_CLAIM,
                         kube_key(kube, pod->object.namespace, name))
             : NULL;
    /* The claim of a pod that does not run may be yet to come, or gone already. */
    bool may_be_hidden = (!pod->object.terminating && !pod->is_phase_pending) ||
                         (name && !store_was_listed(&kube->store, KIND_RESOURCE_CLAIM));
    if (claim && claim->allocation)
        list_add(kube->atoms, allocation_grant(kube, claim));
    else if (!claim && !unknowns->count && may_be_hidden)
        must_have_memory(
            map_put(unknowns, kube_describe(kube, &pod->object),
                    atom_format(kube->atoms, "has a ResourceClaim that is not in the dump; %s",
                                kube_how_to_add(kube, KIND_RESOURCE_CLAIM))));
}

LIST(struct grant) allocations_of_pod(struct kube *kube, const struct pod *pod)
{
    LIST(struct pod_claim) entries = pod->spec->device_claims;
    if (!entries && !pod->generated_claims)
        return NULL;
    size_t begin = list_begin(kube->atoms);
    EACH (i, entries)
        if (!pod_claim_is_unneeded(pod, entries[i]))
            add_grant(kube, pod,
                      entries[i]->claim ? entries[i]->claim
                                        : labels_value(pod->generated_claims, entries[i]->name));
    const char *extended = pod_extended_claim_name(kube, pod);
    if (extended)
        add_grant(kube, pod, extended);
    return list_end_distinct(kube->atoms, begin);
}

int64_t allocation_other_users(struct kube *kube, const struct resource_claim *claim)
{
    int64_t count = claim->other_reservations;
    EACH (i, claim->reserved_pods) {
        const struct pod *pod = store_get(&kube->store, KIND_POD, claim->reserved_pods[i]);
        count += !pod || pod->finished;
    }
    return count;
}

void allocations_pin_all(struct kube *kube)
{
    EACH_OBJECT (struct resource_claim, claim, &kube->store, KIND_RESOURCE_CLAIM) {
        size_t users = 0;
        bool is_in_use = device_claim_find(kube->cluster, claim->base.object.key, &users);
        if (!claim_is_allocated(claim) ||
            (is_in_use && !claim->other_reservations && users >= list_count(claim->reserved_pods)))
            continue;
        must_succeed(
            device_claim_pin(kube->cluster, claim->base.object.key, allocation_grant(kube, claim)));
        kube->translate->devices.has_pinned_claims = true;
    }
}

LIST(struct grant) task_grants_of_kind(struct cluster *cluster, task_id task, bool for_devices)
{
    LIST(struct grant) grants = task_grants(cluster, task);
    size_t begin = list_begin(&cluster->atoms);
    EACH (i, grants)
        if ((grants[i]->devices != NULL) == for_devices)
            list_add(&cluster->atoms, grants[i]);
    return list_end(&cluster->atoms, begin);
}

bool allocation_is_evicted_by(const struct resource_claim *claim, const struct dra_result *result,
                              const struct taint *taint)
{
    LIST(struct dra_request) requests = claim->spec ? claim->spec->requests : NULL;
    EACH (r, requests)
        EACH (i, requests[r]->alternatives)
            if (requests[r]->alternatives[i]->name == result->request &&
                taint_is_tolerated(taint, requests[r]->alternatives[i]->tolerations))
                return false;
    return text_is(taint->effect, "NoExecute");
}

const struct taint *allocation_evicting_taint(struct kube *kube, const struct resource_claim *claim)
{
    LIST(struct dra_result) results = claim->allocation->results;
    EACH (i, claim->base.object.is_unreadable ? NULL : results) {
        const struct device_id *id = allocation_device_id(kube, results[i]);
        const struct placed_pool *placed = device_pool_of(kube, id);
        size_t position = device_pool_find(placed, id);
        LIST(struct taint) taints =
            position == SIZE_MAX ? NULL : placed->pool->devices[position]->taints;
        EACH (j, taints)
            if (allocation_is_evicted_by(claim, results[i], taints[j]))
                return taints[j];
    }
    return NULL;
}
