/* Implements exclusive_topology.h, after pkg/webhooks/pod_webhook.go of both operators. */
#include "kube/controllers/exclusive_topology.h"

/* The groups that one label tells apart. */
struct grouping {
    const char *key, *topology;
    bool spans_namespaces;
};

static void add_term(struct atoms *atoms, struct grouping by, enum term_kind kind, selector pods,
                     struct label_keys keys)
{
    list_add(atoms, ATOM(atoms, struct pod_term, pods, .topology = by.topology,
                         .label_keys = ATOM_OF(atoms, struct label_keys, &keys),
                         .has_namespace_selector = by.spans_namespaces, .kind = kind));
}

static LIST(char) key_list(struct atoms *atoms, const char *key)
{
    return list_of_one(atoms, atom_text(atoms, key));
}

static void add_term_for_own_group(struct atoms *atoms, struct grouping by, enum term_kind kind)
{
    add_term(atoms, by, kind, NULL, (struct label_keys){key_list(atoms, by.key)});
}

/* Repels the other groups, or only those that meet `also` and share the pod's labels `same`. */
static void add_term_against_others(struct atoms *atoms, struct grouping by, selector also,
                                    LIST(char) same)
{
    const struct requirement *has_key =
        require_test(atoms, atom_text(atoms, by.key), TEST_ANY, NULL, NULL);
    add_term(atoms, by, TERM_REQUIRED_ANTI_AFFINITY,
             list_join(atoms, list_of_one(atoms, has_key), also),
             (struct label_keys){same, key_list(atoms, by.key)});
}

static bool has_term(LIST(struct pod_term) terms, enum term_kind kind, const char *topology)
{
    EACH (i, terms)
        if (terms[i]->kind == kind && terms[i]->topology == topology)
            return true;
    return false;
}

/* exclusiveAffinityApplied() takes any two terms on the topology for the webhook's own. */
static LIST(struct pod_term) with_leader_terms(struct atoms *atoms, LIST(struct pod_term) terms,
                                               struct grouping by)
{
    if (!by.topology || (has_term(terms, TERM_REQUIRED_AFFINITY, by.topology) &&
                         has_term(terms, TERM_REQUIRED_ANTI_AFFINITY, by.topology)))
        return terms;
    size_t begin = list_begin(atoms);
    list_add_all(atoms, terms);
    add_term_for_own_group(atoms, by, TERM_REQUIRED_AFFINITY);
    add_term_against_others(atoms, by, NULL, NULL);
    return list_end(atoms, begin);
}

/* The leader's domain replaces any that the follower's own node selector names. */
static void remove_selector(struct atoms *atoms, struct pod_spec *spec, const char *topology)
{
    size_t begin = list_begin(atoms);
    EACH (i, spec->node_selector)
        if (spec->node_selector[i]->key != topology)
            list_add(atoms, spec->node_selector[i]);
    spec->node_selector = list_end(atoms, begin);
}

static void make_follower(struct atoms *atoms, struct pod_spec *spec, struct grouping by)
{
    remove_selector(atoms, spec, by.topology);
    size_t begin = list_begin(atoms);
    list_add_all(atoms, spec->terms);
    add_term_for_own_group(atoms, by, TERM_FOLLOWS);
    spec->terms = list_end(atoms, begin);
}

const struct pod_spec *exclusive_add_to_member(struct atoms *atoms, const struct pod_spec *spec,
                                               struct exclusive_member member)
{
    if (!member.group_topology && !member.subgroup_topology)
        return spec;
    struct pod_spec draft = *spec;
    struct grouping group = {LWS_GROUP_KEY, member.group_topology};
    if (member.is_leader)
        draft.terms = with_leader_terms(atoms, draft.terms, group);
    else if (group.topology)
        make_follower(atoms, &draft, group);
    draft.terms = with_leader_terms(atoms, draft.terms,
                                    (struct grouping){LWS_SUBGROUP_KEY, member.subgroup_topology});
    return pod_spec_make(atoms, &draft);
}

bool exclusive_is_by_node_selector(const struct pod_spec *spec)
{
    EACH (i, spec->node_selector)
        if (text_is(spec->node_selector[i]->key, "alpha.jobset.sigs.k8s.io/namespaced-job"))
            return true;
    return false;
}

/* A leader repels only the Jobs of its own priority, so that it can preempt the others. A pod with
 * no label for its priority shows an older operator, whose leaders repel all Jobs. */
const struct pod_spec *exclusive_add_to_job_pod(struct atoms *atoms, const struct pod_spec *spec,
                                                const char *topology, bool is_leader)
{
    struct pod_spec draft = *spec;
    struct grouping job = {JOB_SET_JOB_KEY, topology, true};
    if (!is_leader) {
        make_follower(atoms, &draft, job);
        return pod_spec_make(atoms, &draft);
    }
    LIST(char) priority = key_list(atoms, JOB_SET_PRIORITY);
    size_t begin = list_begin(atoms);
    list_add_all(atoms, draft.terms);
    add_term_for_own_group(atoms, job, TERM_REQUIRED_AFFINITY);
    add_term_against_others(atoms, job, NULL, priority);
    add_term_against_others(
        atoms, job, list_of_one(atoms, require_test(atoms, priority[0], TEST_NOT_ANY, NULL, NULL)),
        NULL);
    draft.terms = list_end(atoms, begin);
    return pod_spec_make(atoms, &draft);
}

static bool selects_by(const struct pod_term *term, const char *key)
{
    return term->kind != TERM_PREFERRED && term->pods && text_is(term->pods[0]->key, key);
}

static const char *topology_by(const struct pod *pod, const char *key)
{
    LIST(struct pod_term) terms = pod->spec->terms;
    EACH (i, terms)
        if (terms[i]->kind == TERM_REQUIRED_ANTI_AFFINITY && selects_by(terms[i], key))
            return terms[i]->topology;
    return NULL;
}

struct exclusive_member exclusive_member_of(const struct pod *pod, const struct pod *leader)
{
    return (struct exclusive_member){topology_by(leader, LWS_GROUP_KEY),
                                     topology_by(pod, LWS_SUBGROUP_KEY), pod == leader};
}

const struct pod_spec *exclusive_remove_from_member(struct atoms *atoms,
                                                    const struct pod_spec *spec,
                                                    const char *group_topology)
{
    struct pod_spec draft = *spec;
    remove_selector(atoms, &draft, group_topology);
    size_t begin = list_begin(atoms);
    EACH (i, spec->terms)
        if (!selects_by(spec->terms[i], LWS_GROUP_KEY) &&
            !selects_by(spec->terms[i], LWS_SUBGROUP_KEY))
            list_add(atoms, spec->terms[i]);
    draft.terms = list_end(atoms, begin);
    return pod_spec_make(atoms, &draft);
}
