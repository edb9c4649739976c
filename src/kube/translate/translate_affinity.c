/* Translates pod affinity and topology spread. The engine has no namespaces, so each selector gains
 * a requirement on the private label that holds a pod's namespace. */
#include "kube/translate/translator.h"

static selector with(struct translator *t, selector base, const struct requirement *requirement)
{
    return list_join(t->atoms, base, list_of_one(t->atoms, requirement));
}

static selector in_namespaces(struct translator *t, selector pods, LIST(char) names)
{
    return with(t, pods, require_values(t->atoms, t->kube->names.namespace, TEST_IN, names));
}

enum selected {
    NOT_SELECTED,
    SELECTED,
    UNSURE,
};

/* Returns whether a namespace selector matches. Every namespace has its name as a label, so that
 * one label is known even for a namespace that was not dumped. */
static enum selected selects(struct translator *t, selector wanted, const char *name)
{
    const struct kube_namespace *namespace = store_get(&t->kube->store, KIND_NAMESPACE, name);
    enum selected answer = SELECTED;
    EACH (i, wanted) {
        bool on_name = text_is(wanted[i]->key, "kubernetes.io/metadata.name");
        if (!on_name && !namespace)
            answer = UNSURE;
        else if (on_name ? !requirement_accepts(wanted[i], name)
                         : !requirement_holds(wanted[i], namespace->labels))
            return NOT_SELECTED;
    }
    return answer;
}

static LIST(char) namespaces_that_are(struct translator *t, selector wanted, enum selected answer)
{
    size_t begin = list_begin(t->atoms);
    EACH_IN (i, &t->kube->index->namespaces)
        if (selects(t, wanted, t->kube->index->namespaces.at[i]) == answer)
            list_add(t->atoms, t->kube->index->namespaces.at[i]);
    return list_end(t->atoms, begin);
}

static void note_unsure_namespaces(struct translator *t, const struct pod_term *term,
                                   LIST(char) unsure)
{
    struct kube *kube = t->kube;
    const char *reason = atom_format(
        t->atoms,
        "pod affinity selects namespaces by label, and the dump lacks the namespace %s; %s",
        unsure[0], kube_how_to_add(kube, KIND_NAMESPACE));
    if (term->kind == TERM_PREFERRED) {
        translator_assume(t, reason);
        return;
    }
    translator_doubt(t, ALL_IS_UNSURE, reason);
    selector repelled = in_namespaces(t, term->pods, unsure);
    EACH_IN (i, &kube->translate->unsure_terms)
        if (kube->translate->unsure_terms.at[i] == repelled)
            return;
    if (term->kind == TERM_REQUIRED_ANTI_AFFINITY)
        must_push(&kube->translate->unsure_terms, repelled);
}

static selector term_selector(struct translator *t, const struct pod_term *term)
{
    if (!term->has_namespace_selector)
        return in_namespaces(t, term->pods,
                             term->namespaces ? term->namespaces
                                              : list_of_one(t->atoms, t->namespace));
    selector wanted = term->namespace_selector;
    if (!wanted)
        return term->pods;
    translator_depend_on(t, kube_any_key(t->kube, KIND_NAMESPACE));
    LIST(char) unsure = namespaces_that_are(t, wanted, UNSURE);
    if (unsure)
        note_unsure_namespaces(t, term, unsure);
    if (term->kind != TERM_PREFERRED && selector_matches(wanted, NULL))
        translator_doubt(t, SCHEDULER_MAY_DIFFER,
                         atom_text(t->atoms,
                                   "its namespaceSelector has only NotIn or DoesNotExist, which "
                                   "kube-scheduler 1.34 treats as selecting every namespace; this "
                                   "answer follows the documented meaning"));
    return in_namespaces(
        t, term->pods,
        list_join(t->atoms, term->namespaces, namespaces_that_are(t, wanted, SELECTED)));
}

void translate_terms(struct translator *t)
{
    size_t begin = list_begin(t->atoms);
    EACH (i, t->pod->terms) {
        const struct pod_term *term = t->pod->terms[i];
        list_add(t->atoms, ATOM(t->atoms, struct affinity_term, term_selector(t, term),
                                term->topology, term->kind, term->weight));
    }
    t->draft.terms = list_end(t->atoms, begin);
}

/* Returns the nodes that have the topology keys of all the hard constraints, or of all the soft
 * ones. */
static matcher with_all_keys(struct translator *t, LIST(struct pod_spread) spreads, bool hard)
{
    size_t begin = list_begin(t->atoms);
    EACH (i, spreads)
        if (spreads[i]->is_hard == hard)
            list_add(t->atoms, require_test(t->atoms, spreads[i]->topology, TEST_ANY, NULL, NULL));
    selector keys = list_end_distinct(t->atoms, begin);
    return keys ? list_of_one(t->atoms, keys) : NULL;
}

static const struct spread_constraint *make_spread(struct translator *t,
                                                   const struct pod_spread *from, selector pods,
                                                   matcher nodes_with_keys)
{
    struct atoms *atoms = t->atoms;
    const struct kube *kube = t->kube;
    struct node_matchers own =
        from->honors_affinity ? pod_spec_nodes(atoms, t->pod) : (struct node_matchers){0};
    matcher scope[] = {
        nodes_with_keys,
        own.first,
        own.second,
        from->honors_taints ? taint_matcher(atoms, kube->names.taints, t->pod->tolerations) : NULL,
    };
    size_t begin = list_begin(atoms);
    for (size_t i = 0; i < COUNT_OF(scope); i++)
        if (scope[i])
            list_add(atoms, scope[i]);
    struct spread_constraint spread = {
        .scope = list_end(atoms, begin),
        .self_selector = pods,
        .topology = from->topology,
        .max_skew = from->max_skew,
        .min_domains = from->min_domains,
        .by_node = !from->is_hard && from->topology == kube->names.hostname,
    };
    /* In upstream's countPodsMatchSelector an empty selector counts nothing. */
    spread.counted =
        pods ? with(t, in_namespaces(t, pods, list_of_one(atoms, t->namespace)),
                    require_test(atoms, kube->names.terminating, TEST_NOT_ANY, NULL, NULL))
             : kube->match_nothing;
    return ATOM_OF(atoms, struct spread_constraint, &spread);
}

void translate_spreads(struct translator *t, selector default_selector)
{
    bool own = t->pod->spreads != NULL;
    if (!own && !default_selector)
        return;
    LIST(struct pod_spread) spreads = own ? t->pod->spreads : t->result.profile->default_spreads;
    bool needs_all_keys = own || !t->result.profile->spreads_are_built_in;
    for (int hard = 0; hard <= 1; hard++) {
        matcher nodes_with_keys = needs_all_keys ? with_all_keys(t, spreads, hard) : NULL;
        size_t begin = list_begin(t->atoms);
        EACH (i, spreads)
            if (spreads[i]->is_hard == hard)
                list_add(t->atoms,
                         make_spread(t, spreads[i], own ? spreads[i]->pods : default_selector,
                                     nodes_with_keys));
        LIST(struct spread_constraint) made = list_end(t->atoms, begin);
        if (hard)
            t->draft.clauses[CLAUSE_HARD_SPREAD] = made;
        else if (made)
            t->draft.clauses[CLAUSE_SOFT_SPREAD] =
                ATOM(t->atoms, struct soft_spread, made, nodes_with_keys);
    }
}
