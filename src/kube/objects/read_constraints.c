/* Reads the parts of a PodSpec that say where the pod may go: tolerations, affinity and
 * spreading. */
#include "kube/objects/read.h"

/* Each rule is evaluated for every node, and each selector against every workload. */
enum {
    MAX_RULES = 1000, /* in one list: node preferences, affinity terms or spread constraints */
    MAX_SELECTOR_VALUES = 10000, /* in all the selectors of one list */
};

/* The size of a list of rules so far. */
struct rule_list_size {
    const char *name;
    size_t rules, values;
};

/* Counts one more rule, and returns whether the list is still within its limits. The live scheduler
 * obeys the terms of a pod that it cannot read, so a rule beyond the limits must not be kept whole.
 */
static bool count_rule(struct reader *r, const struct doc *rule, struct rule_list_size *size,
                       size_t values)
{
    size->rules++;
    size->values += values;
    if (size->rules > MAX_RULES)
        field_fail(r, rule, "more than %d %s", MAX_RULES, size->name);
    else if (size->values > MAX_SELECTOR_VALUES)
        field_fail(r, rule, "the %s select by more than %d values", size->name,
                   MAX_SELECTOR_VALUES);
    return size->rules <= MAX_RULES && size->values <= MAX_SELECTOR_VALUES;
}

/* A requirement that lists no value counts as one. */
static size_t count_values(selector requirements, const struct label_keys *keys)
{
    size_t count = keys ? list_count(keys->match) + list_count(keys->mismatch) : 0;
    EACH (i, requirements)
        count += requirements[i]->labels ? list_count(requirements[i]->labels) : 1;
    return count;
}

static int64_t read_weight(struct reader *r, const struct doc *item)
{
    return value_integer(r, field_required(r, item, "weight"), 1, 1, 100);
}

LIST(struct preference) read_preferences(struct reader *r, const struct doc *node_affinity)
{
    size_t begin = list_begin(r->atoms);
    struct rule_list_size size = {"node preferences"};
    const char *earlier = r->unknown_value;
    EACH_ITEM (item, r, node_affinity, PREFERRED_AFFINITY) {
        selector nodes = read_node_term(r, field_map(r, item, "preference"));
        if (count_rule(r, item, &size, list_count(nodes)))
            list_add(r->atoms, ATOM(r->atoms, struct preference, nodes, read_weight(r, item)));
    }
    r->unknown_value = earlier; /* a preference changes no verdict */
    return list_end(r->atoms, begin);
}

LIST(struct toleration) read_tolerations(struct reader *r, const struct doc *parent)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, parent, "tolerations") {
        field_expect_only(r, item, "key operator value effect tolerationSeconds");
        /* An unknown effect matches only itself, which is right whatever it means. */
        const char *earlier = field_take_unknown(r);
        field_choice(r, item, "effect", "NoExecute NoSchedule PreferNoSchedule", 0);
        r->unknown_value = earlier;
        enum {
            EQUAL,
            EXISTS,
            GREATER,
            LESS
        };
        int op = field_known_choice(r, item, "operator", "Equal Exists Gt Lt", EQUAL);
        if (op < 0)
            continue;
        list_add(r->atoms, ATOM(r->atoms, struct toleration, field_text(r, item, "key"),
                                op == EXISTS ? NULL : value_text(r, doc_get(item, "value")),
                                field_text(r, item, "effect"), (op == GREATER) - (op == LESS)));
    }
    return list_end(r->atoms, begin);
}

static const struct label_keys *read_label_keys(struct reader *r, const struct doc *parent)
{
    LIST(char) same = field_texts(r, parent, "matchLabelKeys");
    LIST(char) different = field_texts(r, parent, "mismatchLabelKeys");
    return same || different ? ATOM(r->atoms, struct label_keys, same, different) : NULL;
}

static void add_term(struct reader *r, const struct doc *doc, enum term_kind kind, int64_t weight,
                     struct rule_list_size *size)
{
    field_expect_only(r, doc,
                      "labelSelector namespaces namespaceSelector topologyKey matchLabelKeys "
                      "mismatchLabelKeys");
    struct pod_term term = {
        .pods = read_selector(r, doc, "labelSelector"),
        .namespaces = field_texts(r, doc, "namespaces"),
        .topology = field_required_text(r, doc, "topologyKey"),
        .label_keys = read_label_keys(r, doc),
        .has_namespace_selector = field_map(r, doc, "namespaceSelector") != NULL,
        .kind = kind,
        .weight = weight,
    };
    if (term.has_namespace_selector)
        term.namespace_selector = read_selector(r, doc, "namespaceSelector");
    size_t values = count_values(term.pods, term.label_keys) +
                    count_values(term.namespace_selector, NULL) + list_count(term.namespaces);
    if (count_rule(r, doc, size, values))
        list_add(r->atoms, ATOM_OF(r->atoms, struct pod_term, &term));
    else if (kind == TERM_REQUIRED_ANTI_AFFINITY) /* It keeps all pods out of its domain instead. */
        list_add(r->atoms, ATOM(r->atoms, struct pod_term, .topology = term.topology,
                                .has_namespace_selector = true, .kind = kind, .weight = weight));
}

static void add_terms(struct reader *r, const struct doc *map, enum term_kind hard, int sign,
                      struct rule_list_size *size)
{
    field_expect_only(r, map, REQUIRED_AFFINITY " " PREFERRED_AFFINITY);
    EACH_ITEM (item, r, map, REQUIRED_AFFINITY)
        add_term(r, item, hard, 1, size);
    const char *earlier = r->unknown_value;
    EACH_ITEM (item, r, map, PREFERRED_AFFINITY)
        add_term(r, value_of_type(r, field_required(r, item, "podAffinityTerm"), DOC_MAP),
                 TERM_PREFERRED, sign * read_weight(r, item), size);
    r->unknown_value = earlier; /* a preference changes no verdict */
}

LIST(struct pod_term) read_pod_terms(struct reader *r, const struct doc *affinity)
{
    size_t begin = list_begin(r->atoms);
    struct rule_list_size size = {"pod affinity terms"};
    add_terms(r, field_map(r, affinity, "podAffinity"), TERM_REQUIRED_AFFINITY, 1, &size);
    add_terms(r, field_map(r, affinity, "podAntiAffinity"), TERM_REQUIRED_ANTI_AFFINITY, -1, &size);
    return list_end(r->atoms, begin);
}

LIST(struct pod_spread) read_spreads(struct reader *r, const struct doc *parent, const char *key)
{
    size_t begin = list_begin(r->atoms);
    struct rule_list_size size = {"spread constraints"};
    EACH_ITEM (item, r, parent, key) {
        field_expect_only(r, item,
                          "maxSkew topologyKey whenUnsatisfiable labelSelector minDomains "
                          "nodeAffinityPolicy nodeTaintsPolicy matchLabelKeys");
        field_required(r, item, "whenUnsatisfiable");
        const char *earlier = r->unknown_value;
        struct pod_spread spread = {
            .pods = read_selector(r, item, "labelSelector"),
            .topology = field_required_text(r, item, "topologyKey"),
            .label_keys = read_label_keys(r, item),
            .max_skew = value_integer(r, field_required(r, item, "maxSkew"), 1, 1, INT32_MAX),
            .min_domains = value_integer(r, doc_get(item, "minDomains"), 1, 1, INT32_MAX),
            .is_hard =
                field_choice(r, item, "whenUnsatisfiable", "ScheduleAnyway DoNotSchedule", 1),
            .honors_affinity = field_choice(r, item, "nodeAffinityPolicy", "Ignore Honor", 1),
            .honors_taints = field_choice(r, item, "nodeTaintsPolicy", "Ignore Honor", 0),
        };
        if (!spread.is_hard)
            r->unknown_value = earlier;
        if (count_rule(r, item, &size, count_values(spread.pods, spread.label_keys)))
            list_add(r->atoms, ATOM_OF(r->atoms, struct pod_spread, &spread));
    }
    return list_end(r->atoms, begin);
}
