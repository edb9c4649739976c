/* Runs and memoizes a translation, and translates resources, node affinity, ports and images. */
#include "kube/translate/translate.h"

#include "kube/admission/admission.h"
#include "kube/objects/lookups.h"
#include "kube/translate/translator.h"

#include <inttypes.h>

/* Returns whether the profile tells NodeResourcesFit to ignore this extended resource. */
static bool is_ignored(const struct kube_profile *profile, const char *name)
{
    const char *slash = strchr(name, '/');
    if (!slash || strstr(name, "kubernetes.io/"))
        return false;
    EACH (i, profile->ignored_groups)
        if (text_begins(name, profile->ignored_groups[i]) &&
            name + strlen(profile->ignored_groups[i]) == slash)
            return true;
    return list_has(profile->ignored_resources, name);
}

static void add_amount(struct translator *t, const char *name, millis value,
                       struct amount_list *list)
{
    const struct cluster *cluster = t->kube->cluster;
    if (!value || t->status != STOW_OK)
        return;
    if (resource_gets_no_column(cluster, name)) {
        translator_depend_on(t, name);
        name = atom_text(t->atoms, "resources that no node has");
        value = 1;
        EACH_IN (i, list)
            if (cluster->resources.at[list->at[i].resource]->name == name)
                return;
    }
    t->status = translate_amount(t->kube, name, value, list);
}

static const struct amount *finish_amounts(struct translator *t, struct amount_list *list)
{
    const struct amount *amounts = amounts_make(t->atoms, list->at, list->count);
    vec_free(list);
    return amounts;
}

/* Adds CPU and memory under their "nonzero" resources, and with `with_others` the other resources
 * too. */
static void add_nonzero_amounts(struct translator *t, quantities total, bool with_others,
                                struct amount_list *list)
{
    const struct kube *kube = t->kube;
    EACH (i, total) {
        const char *name = total[i]->name;
        if (name == kube->names.cpu || name == kube->names.memory)
            add_amount(
                t, name == kube->names.cpu ? kube->names.nonzero_cpu : kube->names.nonzero_memory,
                quantity_millis(total[i]), list);
        else if (with_others && resource_is_tracked(name))
            add_amount(t, name, quantity_millis(total[i]), list);
    }
}

/* The NodeResourcesFit score sizes a pod in two ways. An incoming pod counts as its containers,
 * with defaults, plus its overhead. For a bound pod (PodInfo.CalculateResource), pod-level requests
 * count, and then the defaults apply only to a resource that the pod requests nowhere. */
static void translate_sizes(struct translator *t, quantities total)
{
    const struct pod_spec *pod = t->pod;
    quantities defaults = t->kube->translate->score_defaults;
    quantities incoming =
        quantities_merge(t->atoms, containers_total(t->atoms, pod->containers, false, defaults),
                         pod->overhead, ADD_UP);
    struct amount_list size = {0};
    add_nonzero_amounts(t, incoming, true, &size);
    t->draft.clauses[CLAUSE_SCORED_REQUESTS] = finish_amounts(t, &size);

    quantities bound = incoming;
    if (pod->requests) {
        size_t begin = list_begin(t->atoms);
        EACH (i, defaults)
            if (!quantities_find(total, defaults[i]->name))
                list_add(t->atoms, defaults[i]);
        bound = pod_spec_total(t->atoms, pod, false, list_end(t->atoms, begin));
    }
    add_nonzero_amounts(t, bound, false, &t->charges);
}

static quantities total_requests(const struct translator *t)
{
    const struct pod_spec *pod = t->pod;
    if (!pod->resized_total || !kube_is_at_least(t->kube, 37))
        return pod_spec_total(t->atoms, pod, false, NULL);
    quantities total = quantities_merge(t->atoms, pod->requests, pod->resized_total, KEEP_FIRST);
    return quantities_merge(t->atoms, total, pod->overhead, ADD_UP);
}

/* Returns the requests that a DeviceClass may serve. */
static const struct amount *translate_requests(struct translator *t)
{
    const struct kube_profile *profile = t->result.profile;
    quantities total = total_requests(t);
    struct amount_list requests = {0}, served = {0};
    add_amount(t, t->kube->names.pods, (millis)(t->pod->fills_node ? UINT32_MAX : 1) * 1000,
               &requests);
    EACH (i, total) {
        const char *name = total[i]->name;
        if (translate_is_counted_on_cards(t, name))
            continue;
        bool is_served =
            !resource_gets_no_column(t->kube->cluster, name) && translate_serving_class(t, name);
        if (resource_is_tracked(name))
            add_amount(t, name, quantity_millis(total[i]),
                       is_served || (is_ignored(profile, name) && !t->result.cards) ? &t->charges
                                                                                    : &requests);
        if (is_served)
            add_amount(t, name, quantity_millis(total[i]), &served);
        if (list_has(profile->extender_resources, name) &&
            !(t->result.cards && t->result.cards->system == CARDS_HAMI &&
              text_is(name, NVIDIA_GPU)))
            translator_doubt(
                t, YES_IS_UNSURE,
                atom_format(t->atoms, "an extender, which stowplan cannot ask, manages %s", name));
    }
    t->draft.requests = finish_amounts(t, &requests);
    translate_sizes(t, total);
    if (profile->follows_version && kube_is_at_least(t->kube, 36))
        t->draft.clauses[CLAUSE_BALANCE_CHANGE] = t->kube->names.cpu;
    return finish_amounts(t, &served);
}

/* When every term names its nodes, upstream's NodeAffinity.PreFilter leaves all others out. */
static void translate_named_nodes(struct translator *t)
{
    matcher terms = t->pod->required_nodes;
    const char *key = t->kube->names.name;
    size_t begin = list_begin(t->atoms);
    bool all_name_nodes = terms != NULL;
    EACH (i, terms) {
        const struct requirement *first = NULL;
        bool agree = true;
        EACH (j, terms[i]) {
            if (terms[i][j]->key != key || terms[i][j]->test != TEST_IN)
                continue;
            agree &= !first || first == terms[i][j];
            first = terms[i][j];
        }
        all_name_nodes &= first != NULL;
        if (first && agree)
            list_add(t->atoms, first->labels[0]->value);
    }
    LIST(char) names = list_end(t->atoms, begin);
    if (!all_name_nodes || !kube_profile_has_filter(t->result.profile, "NodeAffinity"))
        return;
    if (names)
        translator_require(t, CLAUSE_PRECONDITIONS,
                           matcher_of(t->atoms, require_values(t->atoms, key, TEST_IN, names)),
                           REASON_NOT_NAMED);
    else
        t->precondition = atom_text(t->atoms, "pod affinity terms conflict");
}

/* With their gate off, Gt and Lt tolerate nothing. */
static LIST(struct toleration) effective_tolerations(const struct translator *t)
{
    LIST(struct toleration) all = t->pod->tolerations;
    if (kube_gate_in_use(t->kube, GATE_TOLERATION_COMPARISONS))
        return all;
    size_t begin = list_begin(t->atoms);
    EACH (i, all)
        if (!all[i]->comparison)
            list_add(t->atoms, all[i]);
    return list_end(t->atoms, begin);
}

static void translate_nodes(struct translator *t)
{
    const struct pod_spec *pod = t->pod;
    translate_named_nodes(t);
    t->draft.clauses[CLAUSE_TOLERATIONS] = effective_tolerations(t);
    EACH (i, kube_gate_in_use(t->kube, GATE_DECLARED_FEATURES) ? pod->node_features : NULL)
        translator_require(t, CLAUSE_NODE_FEATURES,
                           kube_nodes_listing(t->kube, KEY_FEATURES, pod->node_features[i]),
                           REASON_NODE_FEATURES);
    if (pod->node_name)
        translator_require(
            t, CLAUSE_NODE_NAME,
            matcher_of(t->atoms, require_value(t->atoms, t->kube->names.name, pod->node_name)),
            REASON_NODE_NAME);
    translator_require(t, CLAUSE_NODE_MATCH, t->result.profile->added_affinity,
                       REASON_PROFILE_MATCH);
    struct node_matchers own = pod_spec_nodes(t->atoms, pod);
    translator_require(t, CLAUSE_NODE_MATCH, own.first, REASON_NODE_MATCH);
    translator_require(t, CLAUSE_NODE_MATCH, own.second, REASON_NODE_MATCH);
    t->draft.clauses[CLAUSE_PREFERENCES] =
        list_join(t->atoms, t->result.profile->added_preferences, pod->preferences);
}

/* Gives the task two private labels for each host port: the port alone, and the port with its
 * address. A port on all addresses conflicts with any use of that port. A port on one address
 * conflicts with the same address, and with a use on all addresses. */
static void translate_ports(struct translator *t)
{
    struct atoms *atoms = t->atoms;
    size_t begin = list_begin(atoms);
    EACH (i, t->pod->ports) {
        const struct host_port *port = t->pod->ports[i];
        const char *any = atom_format(atoms, "%s/%" PRId64, port->protocol, port->port);
        const char *everywhere = atom_format(atoms, "%s on all", any);
        const char *own =
            port->address ? atom_format(atoms, "%s at %s", any, port->address) : everywhere;
        translator_add_label(t, "port", any);
        translator_add_label(t, "port", own);
        list_add(atoms, port->address ? own : any);
        list_add(atoms, everywhere);
    }
    LIST(char) conflicts = list_end(atoms, begin);
    if (!conflicts)
        return;
    selector conflicting =
        list_of_one(atoms, require_values(atoms, atom_private(atoms, "port"), TEST_IN, conflicts));
    translator_add(
        t, CLAUSE_PORTS,
        ATOM(atoms, struct task_conflict, conflicting, t->kube->names.name, REASON_PORT));
}

static void add_image(struct atoms *atoms, const char *image)
{
    const char *slash = strrchr(image, '/');
    bool has_tag = strchr(slash ? slash : image, ':');
    list_add(atoms, has_tag ? image : atom_format(atoms, "%s:latest", image));
}

static void translate_images(struct translator *t)
{
    size_t begin = list_begin(t->atoms);
    EACH (i, t->pod->containers)
        add_image(t->atoms, t->pod->containers[i]->image);
    EACH (i, kube_is_at_least(t->kube, 36) ? t->pod->volume_images : NULL)
        add_image(t->atoms, t->pod->volume_images[i]);
    t->draft.clauses[CLAUSE_IMAGES] = list_end(t->atoms, begin);
}

/* Everything about a pod that its translation depends on. As an atom, it is the key of the memo. */
struct translation_key {
    const struct pod_spec *spec;
    const char *namespace;
    selector default_selector;
    const char *name; /* set only if the pod has ephemeral claims, which are named after it */
    LIST(struct claim_source) claims;
    const char *claims_refusal; /* why the claims that a dumped pod lacks cannot be created */
    struct translation_overrides overrides;
    /* The enum kind of the pod's controller if the dump does not list that kind, or else
     * KIND_NONE. */
    int64_t lacks_controller;
};
ATOM_LAYOUT(struct translation_key,
            LINKS(spec, namespace, default_selector, name, claims, claims_refusal,
                  overrides.doubt_reason, overrides.assumed, overrides.charges, overrides.nodes),
            NUMBERS(overrides.doubt, overrides.priority, overrides.has_priority, lacks_controller));

static stow_status translate(struct kube *kube, const struct translation_key *key,
                             struct translation *out)
{
    struct translator t = {kube, kube->atoms, key->spec, key->namespace};
    const struct translation_overrides *overrides = &key->overrides;
    if (!t.pod->has_priority && t.pod->priority_class)
        t.pod = admission_set_priority(kube, t.pod);
    const struct kube_profile *profile = t.result.profile =
        scheduler_config_profile(kube, t.pod->scheduler);
    t.draft = (struct spec_draft){.profile = profile->engine,
                                  .priority = overrides->has_priority ? overrides->priority
                                                                      : t.pod->priority,
                                  .may_preempt = !t.pod->never_preempts && !t.pod->node_name};
    translator_doubt(&t, t.pod->may_fit_anyway ? ALL_IS_UNSURE : YES_IS_UNSURE, t.pod->unmodelled);
    t.result.assumption = t.pod->assumption;
    t.result.is_gated = t.pod->gates && profile->has_scheduling_gates &&
                        !notes_is_accepted(&kube->notes, ASSUME_GATES);
    translator_doubt(&t, YES_IS_UNSURE, profile->unmodelled);
    translator_doubt(&t, (enum doubt)overrides->doubt, overrides->doubt_reason);
    if (overrides->assumed)
        translator_assume(&t, overrides->assumed);
    EACH_AMOUNT (i, overrides->charges)
        must_push(&t.charges, overrides->charges[i]);
    EACH (i, profile->default_spreads) {
        if (!profile->default_spreads[i]->is_hard)
            continue;
        translator_depend_on(&t, kube_any_key(kube, KIND_SERVICE));
        if (key->lacks_controller)
            translator_doubt(&t, YES_IS_UNSURE,
                             atom_format(t.atoms, "default spreading needs its controller; %s",
                                         kube_how_to_add(kube, (enum kind)key->lacks_controller)));
    }
    t.result.cards = card_needs_of(kube, t.pod);
    const struct amount *served = translate_requests(&t);
    translate_nodes(&t);
    if (overrides->nodes)
        translator_add(&t, CLAUSE_NODE_MATCH, overrides->nodes);
    translate_ports(&t);
    translate_volumes(&t, key->name);
    translate_spreads(&t, key->default_selector);
    translate_terms(&t);
    translate_images(&t);
    t.precondition = t.precondition ? t.precondition : key->claims_refusal;
    translate_devices(&t, key->claims, served);
    translate_cards(&t);
    translator_end_lists(&t);
    if (t.precondition)
        t.draft.clauses[CLAUSE_PRECONDITIONS] =
            list_of_one(t.atoms, ATOM(t.atoms, struct node_constraint,
                                      list_of_one(t.atoms, kube->match_nothing), t.precondition,
                                      REASON_FRONTEND_MESSAGE));
    t.draft.charges = finish_amounts(&t, &t.charges);
    t.result.spec = spec_make(t.atoms, &t.draft);
    *out = t.result;
    return t.status;
}

static void add_service(void *service, void *atoms)
{
    list_add_all(atoms, ((const struct service *)service)->pods);
}

/* Joins the selectors of the pod's Services and of its controller, as upstream's DefaultSelector
 * does. */
static void find_default_selector(struct kube *kube, const struct pod *pod,
                                  struct translation_key *key)
{
    selector of_controller = pod->origin.controller_selector;
    enum kind kind = pod->object.owner_kind;
    if (!pod->origin.source && (kind == KIND_REPLICA_SET || kind == KIND_STATEFUL_SET ||
                                kind == KIND_REPLICATION_CONTROLLER)) {
        const struct workload *controller = store_get(&kube->store, kind, pod->object.owner);
        if (controller && controller->pods != kube->match_nothing)
            of_controller = controller->pods;
        key->lacks_controller = store_was_listed(&kube->store, kind) ? KIND_NONE : kind;
    }
    size_t begin = list_begin(kube->atoms);
    list_add_all(kube->atoms, of_controller);
    selector_index_visit(&kube->index->services, pod->labels, add_service, kube->atoms);
    key->default_selector = list_end(kube->atoms, begin);
}

stow_status translate_pod(struct kube *kube, const struct pod *pod,
                          struct translation_overrides overrides, const struct translation **out,
                          stow_error *err)
{
    struct translation_key key = {pod->spec, pod->object.namespace, .overrides = overrides};
    if (!pod->spec->spreads)
        find_default_selector(kube, pod, &key);
    EACH (i, pod->spec->volumes)
        if (pod->spec->volumes[i]->ephemeral)
            key.name = atom_text(kube->atoms, pod_claim_stem(pod));
    if (pod->spec->device_claims || pod->live.is_ours)
        key.claims = pod_claim_sources(kube, pod);
    if (!pod->node && !pod->object.proposed)
        key.claims_refusal = map_get(&kube->admission->missing_claims, pod->object.key);
    const void *atom = ATOM_OF(kube->atoms, struct translation_key, &key);
    *out = map_get(&kube->translate->translations, atom);
    if (*out)
        return STOW_OK;
    struct translation made;
    if (translate(kube, &key, &made) != STOW_OK)
        return kube_fail_too_large(kube, &pod->object, err);
    *out = ATOM_OF(kube->atoms, struct translation, &made);
    must_have_memory(map_put(&kube->translate->translations, atom, *out));
    return STOW_OK;
}
