/* Finds what each entry of a pod's `resourceClaims` stands for, as kube-scheduler and the claim
 * controller do. */
#ifndef KUBE_TRANSLATE_POD_CLAIMS_H
#define KUBE_TRANSLATE_POD_CLAIMS_H

#include "kube/objects/device_lookups.h"

/* One claim of a pod. It is an atom, which replicas share until their own claims are allocated. */
struct claim_source {
    /* The entry's name, if the engine is to treat the claim as the task's own. It is NULL for a
     * claim that pods may share, or that is allocated already. */
    const char *entry;
    /* At most one of these three is set. The last is the spec of an existing claim. */
    const char *claim_key, *template_key;
    const struct dra_claim_spec *spec;
    const char *failure; /* why the pod cannot be scheduled, or NULL */
    int64_t is_extended; /* the live scheduler has allocated it for the pod's extended resources */
};
ATOM_LAYOUT(struct claim_source, LINKS(entry, claim_key, template_key, spec, failure),
            NUMBERS(is_extended));

/* Returns the pod's claims in the order of its clause, where the claim for extended resources
 * follows them. For a bound pod, they are those that its replacement would have. */
LIST(struct claim_source) pod_claim_sources(struct kube *kube, const struct pod *pod);

/* Returns the key of the claim for a live pod's extended resources, which need not exist. Unless
 * the pod's status names one, it follows from the pod's UID, so that none is created twice. */
const char *pod_extended_claim_key(struct kube *kube, const struct pod *pod);

static inline bool claim_sources_have_extended(LIST(struct claim_source) sources)
{
    return sources && sources[list_count(sources) - 1]->is_extended;
}

/* Returns the ResourceClaim or the template that has a source's spec, or NULL. */
const struct resource_claim *claim_source_object(struct kube *kube, const struct pod *pod,
                                                 const struct claim_source *source);
/* Returns the key of the claim at an index of the pod's clause. The key of a claim that is yet to
 * be generated lacks its random suffix. */
const char *pod_claim_key(struct kube *kube, const struct pod *pod, size_t index);
/* Returns the alternative that indexes into the pod's clause stand for, or NULL if the claim is the
 * one for extended resources. */
const struct dra_alternative *pod_claim_alternative(struct kube *kube, const struct pod *pod,
                                                    size_t claim, size_t request, size_t option);

/* Returns whether the claim is allocated, and its devices have not failed to bind. */
static inline bool claim_is_allocated(const struct resource_claim *claim)
{
    return claim->allocation && claim->allocation->binding != DRA_BINDING_HAS_FAILED;
}

#endif
