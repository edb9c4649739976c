/* Implements device_proposals.h. */
#include "kube/translate/device_proposals.h"

#include "kube/translate/allocations.h"
#include "kube/translate/nodes.h"
#include "sched/engine/device_grants.h"

bool device_proposal_keeps(const struct object *old, const struct object *proposed)
{
    const struct resource_claim *a = (const void *)old, *b = (const void *)proposed;
    return old->kind == KIND_RESOURCE_CLAIM &&
           (a->base.unmodelled || (a->spec == b->spec && a->config == b->config));
}

/* Returns a pod that the rule would evict, or NULL. */
static const char *find_evicted_pod(struct kube *kube, const struct device_taint_rule *rule)
{
    EACH_OBJECT (struct resource_claim, claim, &kube->store, KIND_RESOURCE_CLAIM) {
        LIST(struct dra_result) results =
            claim->allocation && claim->reserved_pods ? claim->allocation->results : NULL;
        EACH (i, results)
            if (device_rule_selects(rule, allocation_device_id(kube, results[i])) &&
                allocation_is_evicted_by(claim, results[i], rule->taint))
                return claim->reserved_pods[0];
    }
    return NULL;
}

void device_proposal_note(struct kube *kube, const struct object *old,
                          const struct object *proposed)
{
    if (old)
        device_pools_note(kube, old, false);
    device_pools_note(kube, proposed, true);
    if (old && old->kind == KIND_RESOURCE_CLAIM)
        must_succeed(device_claim_pin(kube->cluster, old->key, NULL));
    const char *pod = proposed->kind == KIND_DEVICE_TAINT_RULE
                          ? find_evicted_pod(kube, (const struct device_taint_rule *)proposed)
                          : NULL;
    if (pod)
        kube_doubt_unassumable(kube, kube_describe(kube, proposed),
                               atom_format(kube->atoms,
                                           "evicts the pods that use its devices, such as %s, and "
                                           "stowplan does not simulate that",
                                           pod));
}

stow_status device_proposals_finish(struct kube *kube, stow_error *err)
{
    LIST(char) names = device_pools_refresh(kube);
    EACH (i, names) {
        const struct kube_node *node = store_get(&kube->store, KIND_NODE, names[i]);
        if (node)
            TRY(kube_put_node(kube, node, err));
    }
    return STOW_OK;
}
