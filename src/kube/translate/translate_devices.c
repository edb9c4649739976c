/* Translates a pod's ResourceClaims, and its requests for extended resources that a DeviceClass
 * serves, for the plugin DynamicResources.
 *
 * A claim that cannot be translated asks for nothing, and leaves a doubt about a yes. */
#include "kube/admission/device_admission.h"
#include "kube/admission/device_quota.h"
#include "kube/objects/kinds.h"
#include "kube/translate/allocations.h"
#include "kube/translate/device_selectors.h"
#include "kube/translate/translator.h"
#include "sched/plugins/device_claims.h"

enum {
    FIRST_ALTERNATIVE_SCORE = 8
};

/* The translation of one claim, in progress. */
struct claim_draft {
    struct translator *t;
    const struct dra_claim_spec *spec;
    bool is_allocated; /* the scheduler then does not look at its classes */
    bool is_unknown;
};

static void fail(struct translator *t, const char *text)
{
    t->precondition = t->precondition ? t->precondition : text;
}

static bool doubt_if_unmodelled(struct translator *t, const struct device_object *object)
{
    if (object->unmodelled)
        translator_doubt(t, YES_IS_UNSURE,
                         atom_format(t->atoms, "needs %s, which %s",
                                     kube_describe(t->kube, &object->object), object->unmodelled));
    return object->unmodelled;
}

static LIST(struct device_selector) selectors_of(struct translator *t,
                                                 const struct device_class *class, LIST(char) own)
{
    size_t begin = list_begin(t->atoms);
    if (!class)
        list_add(t->atoms, device_selector_of(t->kube, atom_text(t->atoms, "false")));
    EACH (i, class ? class->selectors : NULL)
        list_add(t->atoms, device_selector_of(t->kube, class->selectors[i]));
    EACH (i, own)
        list_add(t->atoms, device_selector_of(t->kube, own[i]));
    list_add(t->atoms, device_selector_of_modelled(t->kube));
    return list_end(t->atoms, begin);
}

static const struct device_class *find_class(struct claim_draft *c,
                                             const struct dra_alternative *alternative)
{
    struct translator *t = c->t;
    const char *name = alternative->class_name;
    const struct device_class *class = store_get(&t->kube->store, KIND_DEVICE_CLASS, name);
    translator_depend_on(t, name);
    if (class || c->is_allocated)
        c->is_unknown |= class && doubt_if_unmodelled(t, &class->base);
    else if (translator_need_kind(t, YES_IS_UNSURE, KIND_DEVICE_CLASS,
                                  atom_format(t->atoms, "the device class %s", name)))
        fail(t, atom_format(t->atoms, "request %s: device class %s does not exist",
                            alternative->name, name));
    else
        c->is_unknown = true;
    return class;
}

static uint64_t constraints_on(const struct claim_draft *c, const struct dra_request *request,
                               const struct dra_alternative *alternative)
{
    uint64_t set = 0;
    EACH (i, c->spec->constraints) {
        LIST(char) names = c->spec->constraints[i]->requests;
        if (!names || list_has(names, request->name) || list_has(names, alternative->name))
            set |= BIT(i);
    }
    return set;
}

/* The API server drops the fields of a feature whose gate is off. */
static const struct device_option *option_of(struct claim_draft *c,
                                             const struct dra_request *request,
                                             const struct dra_alternative *alternative)
{
    struct translator *t = c->t;
    quantities capacity =
        kube_gate(t->kube, GATE_DRA_CONSUMABLE_CAPACITY) ? alternative->capacity : NULL;
    size_t begin = list_begin(t->atoms);
    EACH (i, capacity)
        list_add(t->atoms, ATOM(t->atoms, struct capacity_request, capacity[i]->name,
                                device_amount_of(capacity[i])));
    struct device_option option = {
        .capacities = list_end(t->atoms, begin),
        .tolerations = alternative->tolerations,
        .count = alternative->count ? alternative->count : ALL_DEVICES,
        .is_admin = alternative->has_admin_access && kube_gate(t->kube, GATE_DRA_ADMIN_ACCESS),
        .constraints = constraints_on(c, request, alternative),
    };
    option.selectors = selectors_of(t, find_class(c, alternative), alternative->selectors);
    return ATOM_OF(t->atoms, struct device_option, &option);
}

static void translate_spec(struct claim_draft *c, struct device_claim *out)
{
    struct atoms *atoms = c->t->atoms;
    size_t begin = list_begin(atoms);
    EACH (r, c->spec->requests) {
        const struct dra_request *request = c->spec->requests[r];
        size_t options = list_begin(atoms);
        EACH (i, request->alternatives)
            list_add(atoms, option_of(c, request, request->alternatives[i]));
        bool is_scored = request->is_prioritized && kube_is_at_least(c->t->kube, 35);
        list_add(atoms, ATOM(atoms, struct claim_request, list_end(atoms, options),
                             .top_score = is_scored ? FIRST_ALTERNATIVE_SCORE : 0));
    }
    out->requests = list_end(atoms, begin);
    EACH (i, c->spec->constraints)
        list_add(atoms, ATOM(atoms, struct device_constraint, c->spec->constraints[i]->attribute,
                             c->spec->constraints[i]->is_distinct));
    out->constraints = list_end(atoms, begin);
}

/* Returns NULL, with a failure or a doubt, if the object is missing or not understood. */
static const struct resource_claim *find_claim(struct translator *t, enum kind kind,
                                               const char *key)
{
    const struct resource_claim *claim = store_get(&t->kube->store, kind, key);
    const char *what = kind_info(kind)->name;
    translator_depend_on(t, key);
    if (!claim) {
        if (translator_need_kind(t, YES_IS_UNSURE, kind, atom_format(t->atoms, "%s %s", what, key)))
            fail(t, atom_format(t->atoms, "could not find %s \"%s\"", what, key));
        return NULL;
    }
    if (doubt_if_unmodelled(t, &claim->base))
        return NULL;
    const char *gate = dra_first_gate_off(
        t->kube,
        claim->base.features & (DRA_PRIORITIZED_LIST | DRA_ADMIN_ACCESS | DRA_CONSUMABLE_CAPACITY));
    if (gate && !claim->base.object.proposed && !claim->allocation)
        fail(t, atom_format(t->atoms, "%s %s needs the feature gate %s, which is off", what, key,
                            gate));
    return claim;
}

/* No scheduler sees a pod that sets `nodeName`, so it can only join a claim that is there. */
static void check_claim_of_named_node(struct claim_draft *c, const struct resource_claim *claim)
{
    struct translator *t = c->t;
    const struct cluster *cluster = t->kube->cluster;
    const char *key = claim->base.object.key;
    node_id node = node_find(cluster, t->pod->node_name);
    if (!c->is_allocated)
        translator_doubt(t, YES_IS_UNSURE,
                         atom_format(t->atoms,
                                     "sets nodeName, so it cannot start until a scheduler "
                                     "allocates the ResourceClaim %s for another pod",
                                     key));
    else if (node != NO_NODE &&
             !matcher_matches(claim->allocation->nodes, cluster->nodes[node].def->labels))
        fail(t, atom_format(t->atoms,
                            "the pod sets nodeName, and %s cannot reach the devices of the "
                            "ResourceClaim %s",
                            t->pod->node_name, key));
}

static void use_named_claim(struct claim_draft *c, const struct resource_claim *claim,
                            struct device_claim *out)
{
    struct translator *t = c->t;
    const struct object *object = &claim->base.object;
    c->spec = claim->spec;
    c->is_allocated = claim_is_allocated(claim);
    out->name = object->key;
    out->max_tasks = MAX_CLAIM_USERS - allocation_other_users(t->kube, claim);
    if (object->terminating)
        fail(t,
             atom_format(t->atoms, "resourceclaim \"%s\" is being deleted", object_name(object)));
    if (out->max_tasks <= 0)
        fail(t, atom_format(t->atoms, "resourceclaim \"%s\" is reserved for %d consumers already",
                            object_name(object), MAX_CLAIM_USERS));
    if (t->pod->node_name)
        check_claim_of_named_node(c, claim);
    const struct taint *taint = c->is_allocated ? allocation_evicting_taint(t->kube, claim) : NULL;
    if (taint)
        translator_doubt(t, YES_IS_UNSURE,
                         atom_format(t->atoms,
                                     "would be evicted, since a device of the ResourceClaim %s has "
                                     "the taint %s:NoExecute",
                                     object->key, taint->key));
}

static void use_template(struct claim_draft *c, const struct resource_claim *template)
{
    struct translator *t = c->t;
    const char *doubt = NULL;
    const char *refusal = device_check_admin_access(t->kube, template, &doubt);
    c->spec = template->spec;
    translator_doubt(t, YES_IS_UNSURE, doubt);
    if (refusal)
        fail(t, atom_format(t->atoms, CLAIM_IS_FORBIDDEN "%s", refusal));
}

static const struct device_claim *claim_of(struct translator *t, const struct claim_source *source)
{
    struct claim_draft c = {t, source->spec};
    struct device_claim claim = {.max_devices = MAX_CLAIM_DEVICES};
    const struct resource_claim *found =
        source->claim_key      ? find_claim(t, KIND_RESOURCE_CLAIM, source->claim_key)
        : source->template_key ? find_claim(t, KIND_RESOURCE_CLAIM_TEMPLATE, source->template_key)
                               : NULL;
    if (found && source->claim_key)
        use_named_claim(&c, found, &claim);
    else if (found)
        use_template(&c, found);
    else if (!source->claim_key && !source->template_key && !source->spec)
        translator_doubt(t, YES_IS_UNSURE,
                         atom_format(t->atoms,
                                     "has the resource claim \"%s\", and the input does not say "
                                     "which ResourceClaim or template that is",
                                     source->entry));
    fail(t, source->failure);
    if (t->pod->node_name && source->entry)
        fail(t, atom_format(t->atoms,
                            "the pod sets nodeName, so no scheduler allocates its claim \"%s\"",
                            source->entry));
    if (c.spec)
        translate_spec(&c, &claim);
    if (c.is_unknown)
        claim = (struct device_claim){0};
    return ATOM_OF(t->atoms, struct device_claim, &claim);
}

/* A pod may name a batch scheduler whose configuration we do not have. */
static enum claim_support claim_support_for(const struct translator *t)
{
    const struct kube_profile *profile = t->result.profile;
    const char *name = t->pod->scheduler;
    if (profile->claims != CLAIMS_AS_IN_KUBERNETES || name == profile->name ||
        !t->kube->translate->predicts_batch_schedulers)
        return profile->claims;
    return text_is(name, "yunikorn")  ? CLAIMS_NOT_IN_YUNIKORN
           : text_is(name, "volcano") ? CLAIMS_BY_VOLCANO_DEFAULT
                                      : CLAIMS_AS_IN_KUBERNETES;
}

/* Volcano and YuniKorn compare extended resources with the node's allocatable themselves, and so
 * does the kubelet for a pod that no scheduler has seen. */
const struct device_class *translate_serving_class(struct translator *t, const char *resource)
{
    if (!strchr(resource, '/'))
        return NULL;
    translator_depend_on(t, kube_any_key(t->kube, KIND_DEVICE_CLASS));
    const struct kube_profile *profile = t->result.profile;
    return claim_support_for(t) == CLAIMS_AS_IN_KUBERNETES && !t->pod->node_name &&
                   kube_profile_has_filter(profile, "DynamicResources")
               ? device_class_serving(t->kube, resource)
               : NULL;
}

/* The claim has one request for each resource, where kube-scheduler's has one for each container.
 * The devices are the same. */
static const struct device_claim *extended_claim_of(struct translator *t,
                                                    const struct amount *served)
{
    struct atoms *atoms = t->atoms;
    size_t begin = list_begin(atoms);
    EACH_AMOUNT (i, served) {
        const char *name = t->kube->cluster->resources.at[served[i].resource]->name;
        const struct device_class *class = device_class_serving(t->kube, name);
        if (doubt_if_unmodelled(t, &class->base))
            continue;
        const struct device_option *option =
            ATOM(atoms, struct device_option, selectors_of(t, class, NULL),
                 .count = extended_device_count(t->kube, t->pod, name));
        list_add(atoms, ATOM(atoms, struct claim_request, list_of_one(atoms, option), name));
        if (device_quota_depends_on_node(t->kube, t->namespace, name))
            translator_doubt(t, YES_IS_UNSURE,
                             atom_format(atoms,
                                         "needs quota for a ResourceClaim on the nodes where the "
                                         "class %s serves %s, and not on the others",
                                         class->base.object.key, name));
    }
    return ATOM(atoms, struct device_claim, .requests = list_end(atoms, begin),
                .max_devices = MAX_CLAIM_DEVICES);
}

/* Notes a scheduler that may bind the pod without allocating its claims. It would never start. */
static void check_scheduler(struct translator *t)
{
    enum claim_support support = claim_support_for(t);
    if (support == CLAIMS_NOT_IN_YUNIKORN)
        translator_doubt_unless(t, ASSUME_STOWPLAN,
                                atom_text(t->atoms, "claims devices, which YuniKorn 1.9 does not "
                                                    "allocate; stowplan run does"));
    else if (support == CLAIMS_OFF_IN_VOLCANO)
        translator_doubt_unless(t, ASSUME_STOWPLAN,
                                atom_text(t->atoms, "claims devices, which Volcano's configuration "
                                                    "does not allocate; stowplan run does"));
    else if (support == CLAIMS_BY_VOLCANO_DEFAULT)
        translator_assume(t, atom_text(t->atoms,
                                       "Volcano is assumed to allocate claims, as it does by "
                                       "default since its version 1.15"));
}

void translate_devices(struct translator *t, LIST(struct claim_source) sources,
                       const struct amount *served)
{
    if (!sources && !served)
        return;
    if (!kube_gate(t->kube, GATE_DRA) ||
        !kube_profile_has_filter(t->result.profile, "DynamicResources")) {
        translator_doubt(t, YES_IS_UNSURE,
                         atom_text(t->atoms, "claims devices, but dynamic resource allocation is "
                                             "turned off in the cluster or in its profile"));
        return;
    }
    size_t begin = list_begin(t->atoms);
    EACH (i, sources)
        list_add(t->atoms, claim_of(t, sources[i]));
    if (served && !claim_sources_have_extended(sources))
        list_add(t->atoms, extended_claim_of(t, served));
    t->draft.clauses[CLAUSE_DEVICES] =
        ATOM(t->atoms, struct device_needs, list_end(t->atoms, begin), served);
    if (sources && t->kube->translate->predicts_batch_schedulers)
        check_scheduler(t);
}
