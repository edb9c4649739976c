/* Implements claim_growth.h. */
#include "kube/admission/claim_growth.h"

#include "kube/admission/limit_range.h"
#include "kube/admission/quota.h"
#include "kube/objects/lookups.h"
#include "kube/objects/pod_set.h"

const char *claim_growth_admit(struct kube *kube, const struct claim *claim, int64_t bytes)
{
    if (bytes <= claim->spec->bytes)
        return NULL;
    struct claim_spec spec = *claim->spec;
    spec.bytes = bytes;
    struct claim grown = *claim;
    grown.spec = &spec;
    const char *refusal = limit_range_check_claim(kube, &grown);
    return refusal ? refusal : quota_admit_claim_resize(kube, claim, bytes - claim->spec->bytes);
}

/* Returns whether the name is `prefix`, then the ordinal of a pod that the set has or will have,
 * and then `suffix`. */
static bool is_claim_of(struct kube *kube, const struct workload *set, const char *name,
                        const char *prefix, const char *suffix)
{
    if (!text_begins(name, prefix))
        return false;
    const char *digits = name + strlen(prefix);
    size_t length = strspn(digits, "0123456789");
    if (!length || !text_is(digits + length, suffix))
        return false;
    long long ordinal = strtoll(digits, NULL, 10);
    for (size_t i = 0; i < set->set->ordinal_count; i++)
        if (set->set->ordinals[i] == ordinal)
            return true;
    if (set->set->ordinals)
        return false;
    return (ordinal >= set->first_ordinal && ordinal - set->first_ordinal < set->replicas) ||
           store_get(&kube->store, KIND_POD,
                     atom_format(kube->atoms, "%s-%lld", set->object.key, ordinal));
}

/* Returns the claim as its manifest in the proposal leaves it, since that growth is charged on its
 * own. */
static const struct claim *as_proposed(const struct kube *kube, const struct claim *claim,
                                       struct claim *copy, struct claim_spec *spec)
{
    *copy = *claim;
    *spec = *claim->spec;
    copy->spec = spec;
    EACH_IN (i, &kube->proposal.objects) {
        const struct claim *other = (const struct claim *)kube->proposal.objects.at[i];
        if (other && other->object.kind == KIND_CLAIM && other->object.key == claim->object.key &&
            other->spec->bytes > spec->bytes)
            spec->bytes = other->spec->bytes;
    }
    return copy;
}

static const char *admit_template(struct kube *kube, const struct workload *set,
                                  const struct claim_template *template)
{
    const char *star = strchr(template->name, '*'), *name = object_name(&set->object);
    const char *prefix = star ? atom_format(kube->atoms, "%.*s%s-", (int)(star - template->name),
                                            template->name, name)
                              : atom_format(kube->atoms, "%s-%s-", template->name, name);
    EACH_OBJECT (struct claim, claim, &kube->store, KIND_CLAIM) {
        if (claim->object.namespace != set->object.namespace ||
            claim->spec->bytes >= template->spec->bytes ||
            !is_claim_of(kube, set, object_name(&claim->object), prefix, star ? star + 1 : ""))
            continue;
        const char *refusal = claim_growth_admit(
            kube, as_proposed(kube, claim, &(struct claim){0}, &(struct claim_spec){0}),
            template->spec->bytes);
        if (refusal)
            return atom_format(kube->atoms, "its claim %s cannot grow: %s", claim->object.key,
                               refusal);
        const struct storage_class *class = storage_class_of(kube, claim);
        if (claim->is_bound && class && !class->can_expand)
            kube_doubt_unassumable(
                kube, kube_describe(kube, &set->object),
                atom_format(kube->atoms,
                            "asks for larger claims, which the StorageClass %s does not allow, so "
                            "its operator may stop updating it",
                            class->object.key));
    }
    return NULL;
}

static bool has_storage_quota(struct kube *kube, const char *namespace)
{
    EACH_OBJECT (struct resource_quota, quota, &kube->store, KIND_RESOURCE_QUOTA)
        EACH (i, quota->object.namespace == namespace ? quota->hard : NULL)
            if (text_ends(quota->hard[i]->name, "requests.storage"))
                return true;
    return false;
}

static void doubt_unlisted_claims(struct kube *kube, const struct workload *set)
{
    bool exists = set->set->pod_count || store_get(&kube->store, set->object.kind, set->object.key);
    if (exists && !store_was_listed(&kube->store, KIND_CLAIM) &&
        has_storage_quota(kube, set->object.namespace))
        kube_doubt(
            kube, ASSUME_UNLISTED, kube_describe(kube, &set->object),
            atom_format(kube->atoms,
                        "may grow its claims beyond a quota, and the dump holds no claims; %s",
                        kube_how_to_add(kube, KIND_CLAIM)));
}

const char *claim_growth_admit_set(struct kube *kube, const struct workload *set)
{
    bool grows = false;
    EACH (i, set->is_paused ? NULL : set->claim_templates) {
        if (!text_is(kube_label(set->claim_templates[i]->labels, "stowplan/grows"), "true"))
            continue;
        grows = true;
        const char *refusal = admit_template(kube, set, set->claim_templates[i]);
        if (refusal)
            return refusal;
    }
    if (grows)
        doubt_unlisted_claims(kube, set);
    return NULL;
}
