/* Checks API versions, feature gates, CEL expressions and admin access. */
#include "kube/admission/device_admission.h"

#include "kube/cel/cel.h"

#define ADMIN_ACCESS_LABEL "resource.kubernetes.io/admin-access"

static void note_doubt(struct kube *kube, const struct device_object *object, const char *reason)
{
    kube_doubt_unassumable(kube, kube_describe(kube, &object->object), reason);
}

/* The API server may be newer than the kubelets, or have a gate on that no object shows. So only a
 * version that was told to us makes a refusal certain. */
static const char *refuse_or_doubt(struct kube *kube, const struct device_object *object,
                                   const char *reason)
{
    if (kube->version.source == VERSION_FROM_USER)
        return reason;
    note_doubt(kube, object, reason);
    return NULL;
}

static const char *check_version(struct kube *kube, const struct device_object *object)
{
    const char *version = object->api_version ? object->api_version : "resource.k8s.io/v1";
    bool is_rule = object->object.kind == KIND_DEVICE_TAINT_RULE;
    const char *gate = dra_first_gate_off(
        kube, object->features & (DRA_CORE | DRA_PRIORITIZED_LIST | DRA_DEVICE_TAINT_RULES));
    if (gate)
        return refuse_or_doubt(kube, object,
                               atom_format(kube->atoms,
                                           "needs the feature gate %s, which is off by default in "
                                           "Kubernetes 1.%d",
                                           gate, kube->version.minor));
    int stable_from = is_rule ? 37 : 34;
    bool is_stable = text_ends(version, "/v1");
    if (is_stable && !kube_is_at_least(kube, stable_from))
        return refuse_or_doubt(kube, object,
                               atom_format(kube->atoms,
                                           "is served as %s only since Kubernetes 1.%d", version,
                                           stable_from));
    if (!is_stable && kube_is_at_least(kube, stable_from))
        note_doubt(kube, object,
                   atom_format(kube->atoms,
                               "is in %s, which a cluster serves only if that was turned on; use "
                               "resource.k8s.io/v1",
                               version));
    return NULL;
}

static const char *check_selectors(struct kube *kube, const struct device_object *object,
                                   LIST(char) expressions)
{
    const char *refusal = NULL;
    for (size_t i = 0; !refusal && i < list_count(expressions); i++) {
        stow_error err;
        struct cel_program *program = cel_compile(expressions[i], &err);
        if (!program)
            return atom_format(kube->atoms, "selector #%zu does not compile: %s", i, err.message);
        if (cel_needs_consumable_capacity(program) &&
            !kube_gate(kube, GATE_DRA_CONSUMABLE_CAPACITY))
            refusal = atom_format(kube->atoms,
                                  "selector #%zu needs the feature gate DRAConsumableCapacity", i);
        else if (cel_why_maybe_refused(program))
            note_doubt(kube, object,
                       atom_format(kube->atoms, "has a selector that may be refused: %s",
                                   cel_why_maybe_refused(program)));
        cel_free(program);
    }
    return refusal;
}

const char *device_check_admin_access(struct kube *kube, const struct resource_claim *claim,
                                      const char **doubt)
{
    const char *name = claim->base.object.namespace;
    if (!(claim->base.features & DRA_ADMIN_ACCESS) || !kube_gate(kube, GATE_DRA_ADMIN_ACCESS))
        return NULL;
    const struct kube_namespace *namespace = store_get(&kube->store, KIND_NAMESPACE, name);
    if (!namespace)
        *doubt = atom_format(kube->atoms,
                             "asks for admin access, which needs a label on the namespace %s; %s",
                             name, kube_how_to_add(kube, KIND_NAMESPACE));
    return namespace && !text_is(kube_label(namespace->labels, ADMIN_ACCESS_LABEL), "true")
               ? atom_text(kube->atoms, "admin access to devices requires the `" ADMIN_ACCESS_LABEL
                                        ": true` label on the containing namespace")
               : NULL;
}

static const char *check_claim(struct kube *kube, const struct resource_claim *claim)
{
    const char *refusal = NULL, *doubt = NULL;
    EACH (r, claim->spec->requests) {
        EACH (i, claim->spec->requests[r]->alternatives) {
            const struct dra_alternative *alternative = claim->spec->requests[r]->alternatives[i];
            if ((refusal = check_selectors(kube, &claim->base, alternative->selectors)))
                return atom_format(kube->atoms, "request %s: %s", alternative->name, refusal);
        }
    }
    EACH (i, claim->spec->constraints)
        if (claim->spec->constraints[i]->is_distinct &&
            !kube_gate(kube, GATE_DRA_CONSUMABLE_CAPACITY))
            return refuse_or_doubt(kube, &claim->base,
                                   atom_text(kube->atoms,
                                             "has a distinctAttribute, which needs "
                                             "the feature gate DRAConsumableCapacity"));
    if (!store_get(&kube->store, claim->base.object.kind, claim->base.object.key))
        refusal = device_check_admin_access(kube, claim, &doubt);
    if (doubt)
        note_doubt(kube, &claim->base, doubt);
    return refusal;
}

const char *device_object_admit(struct kube *kube, const struct device_object *object)
{
    const char *refusal = check_version(kube, object);
    enum kind kind = object->object.kind;
    if (object->unmodelled)
        note_doubt(kube, object, object->unmodelled);
    if (!refusal && kind == KIND_DEVICE_CLASS)
        return check_selectors(kube, object, ((const struct device_class *)object)->selectors);
    if (!refusal && (kind == KIND_RESOURCE_CLAIM || kind == KIND_RESOURCE_CLAIM_TEMPLATE))
        return check_claim(kube, (const struct resource_claim *)object);
    return refusal;
}
