/* Reads the parts of a PodSpec that say where the pod may go: tolerations, affinity and
 * spreading. */
#include "kube/objects/read.h"

static int64_t read_weight(struct reader *r, const struct doc *item)
{
    return value_integer(r, field_required(r, item, "weight"), 1, 1, 100);
}

LIST(struct preference) read_preferences(struct reader *r, const struct doc *node_affinity)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, node_affinity, PREFERRED_AFFINITY)
        list_add(r->atoms,
                 ATOM(r->atoms, struct preference,
                      read_node_term(r, field_map(r, item, "preference")), read_weight(r, item)));
    return list_end(r->atoms, begin);
}

LIST(struct toleration) read_tolerations(struct reader *r, const struct doc *parent)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, parent, "tolerations") {
        field_expect_only(r, item, "key operator value effect tolerationSeconds");
        field_choice(r, item, "effect", "NoExecute NoSchedule PreferNoSchedule", 0);
        bool any_value = field_choice(r, item, "operator", "Equal Exists", 0);
        list_add(r->atoms, ATOM(r->atoms, struct toleration, field_text(r, item, "key"),
                                any_value ? NULL : value_text(r, doc_get(item, "value")),
                                field_text(r, item, "effect")));
    }
    return list_end(r->atoms, begin);
}

static const struct label_keys *read_label_keys(struct reader *r, const struct doc *parent)
{
    LIST(char) same = field_texts(r, parent, "matchLabelKeys");
    LIST(char) different = field_texts(r, parent, "mismatchLabelKeys");
    return same || different ? ATOM(r->atoms, struct label_keys, same, different) : NULL;
}

static void add_term(struct reader *r, const struct doc *doc, enum term_kind kind, int64_t weight)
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
    list_add(r->atoms, ATOM_OF(r->atoms, struct pod_term, &term));
}

static void add_terms(struct reader *r, const struct doc *map, enum term_kind hard, int sign)
{
    field_expect_only(r, map, REQUIRED_AFFINITY " " PREFERRED_AFFINITY);
    EACH_ITEM (item, r, map, REQUIRED_AFFINITY)
        add_term(r, item, hard, 1);
    EACH_ITEM (item, r, map, PREFERRED_AFFINITY)
        add_term(r, value_of_type(r, field_required(r, item, "podAffinityTerm"), DOC_MAP),
                 TERM_PREFERRED, sign * read_weight(r, item));
}

LIST(struct pod_term) read_pod_terms(struct reader *r, const struct doc *affinity)
{
    size_t begin = list_begin(r->atoms);
    add_terms(r, field_map(r, affinity, "podAffinity"), TERM_REQUIRED_AFFINITY, 1);
    add_terms(r, field_map(r, affinity, "podAntiAffinity"), TERM_REQUIRED_ANTI_AFFINITY, -1);
    return list_end(r->atoms, begin);
}

LIST(struct pod_spread) read_spreads(struct reader *r, const struct doc *parent, const char *key)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, parent, key) {
        field_expect_only(r, item,
                          "maxSkew topologyKey whenUnsatisfiable labelSelector minDomains "
                          "nodeAffinityPolicy nodeTaintsPolicy matchLabelKeys");
        field_required(r, item, "whenUnsatisfiable");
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
        list_add(r->atoms, ATOM_OF(r->atoms, struct pod_spread, &spread));
    }
    return list_end(r->atoms, begin);
}
