/* Reads labels, label selectors and node selectors. */
#include "kube/objects/read.h"

/* Every pod or node can meet an expression such as DoesNotExist, so each of them may have to be
 * tested against all the expressions. */
enum {
    MAX_LABEL_EXPRESSIONS = 1000,
    MAX_NODE_EXPRESSIONS = 10000, /* there may be a term for each node */
};

static int by_key(const void *a, const void *b)
{
    return strcmp((*(const struct label *const *)a)->key, (*(const struct label *const *)b)->key);
}

void add_labels(struct reader *r, const struct doc *metadata)
{
    EACH_ENTRY (entry, r, metadata, "labels")
        list_add(r->atoms, label_make(r->atoms, entry_key(r, entry), value_text(r, entry)));
}

label_list read_labels(struct reader *r, const struct doc *metadata)
{
    size_t begin = list_begin(r->atoms);
    add_labels(r, metadata);
    return list_end_sorted(r->atoms, begin, by_key);
}

label_list read_pod_labels(struct reader *r, const struct doc *metadata, const struct object *of)
{
    const struct kube *kube = kube_of(r);
    size_t begin = list_begin(r->atoms);
    add_labels(r, metadata);
    list_add(r->atoms, label_make(r->atoms, kube->names.namespace, of->namespace));
    if (of->kind == KIND_POD && of->terminating)
        list_add(r->atoms, label_make(r->atoms, kube->names.terminating, kube->names.terminating));
    return list_end(r->atoms, begin);
}

static int by_required_key(const void *a, const void *b)
{
    return strcmp((*(const struct requirement *const *)a)->key,
                  (*(const struct requirement *const *)b)->key);
}

selector read_label_map(struct reader *r, const struct doc *parent, const char *key)
{
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, parent, key)
        list_add(r->atoms, require_value(r->atoms, entry_key(r, entry), value_text(r, entry)));
    return list_end_sorted(r->atoms, begin, by_required_key);
}

static bool is_greater(const void *value, const void *operand)
{
    long long a, b;
    return text_to_integer(value, &a) && text_to_integer(operand, &b) && a > b;
}

static bool is_less(const void *value, const void *operand)
{
    return is_greater(operand, value);
}

enum selector_operator {
    IN,
    NOT_IN,
    EXISTS,
    DOES_NOT_EXIST,
    GREATER,
    LESS,
};

/* Reads one match expression. A Gt or Lt whose value has a sign matches nothing, because that is
 * not a valid label value. Returns `if_unknown` for an operator that the reader has let pass. */
static const struct requirement *read_expression(struct reader *r, const struct doc *expression,
                                                 const char *key, const char *operators,
                                                 const struct requirement *if_unknown)
{
    field_expect_only(r, expression, "key operator values");
    field_required(r, expression, "operator");
    int op = field_known_choice(r, expression, "operator", operators, IN);
    if (op < 0)
        return if_unknown;
    LIST(char) values = field_texts(r, expression, "values");
    if (op == IN || op == NOT_IN) {
        if (values)
            return require_values(r->atoms, key, op == IN ? TEST_IN : TEST_NOT_IN, values);
        field_fail(r, expression, "the operator %s needs values", op == IN ? "In" : "NotIn");
    } else if (op == EXISTS || op == DOES_NOT_EXIST) {
        if (!values)
            return require_test(r->atoms, key, op == EXISTS ? TEST_ANY : TEST_NOT_ANY, NULL, NULL);
        field_fail(r, expression, "the operators Exists and DoesNotExist take no values");
    } else if (list_count(values) != 1) {
        field_fail(r, expression, "the operators Gt and Lt take exactly one value");
    } else if (*values[0] != '-' && *values[0] != '+') {
        return require_test(r->atoms, key, TEST_ANY, op == GREATER ? is_greater : is_less,
                            values[0]);
    }
    return kube_of(r)->match_nothing[0];
}

selector read_selector(struct reader *r, const struct doc *parent, const char *key)
{
    const struct doc *map = field_map(r, parent, key);
    if (!map)
        return kube_of(r)->match_nothing;
    field_expect_only(r, map, "matchLabels matchExpressions");
    size_t begin = list_begin(r->atoms);
    list_add_all(r->atoms, read_label_map(r, map, "matchLabels"));
    size_t expressions = 0;
    EACH_ITEM (item, r, map, "matchExpressions") {
        if (++expressions > MAX_LABEL_EXPRESSIONS) {
            field_fail(r, item, "a label selector has more than %d expressions",
                       MAX_LABEL_EXPRESSIONS);
            break;
        }
        list_add(r->atoms,
                 read_expression(r, item, field_required_text(r, item, "key"),
                                 "In NotIn Exists DoesNotExist", unknown_requirement(r->atoms)));
    }
    return list_end(r->atoms, begin);
}

const struct requirement *read_node_expression(struct reader *r, const struct doc *expression,
                                               const char *key)
{
    return read_expression(r, expression, key, "In NotIn Exists DoesNotExist Gt Lt",
                           kube_of(r)->match_nothing[0]);
}

selector read_node_term(struct reader *r, const struct doc *term)
{
    field_expect_only(r, term, "matchExpressions matchFields");
    const struct requirement *never = kube_of(r)->match_nothing[0];
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, term, "matchExpressions")
        list_add(r->atoms, read_node_expression(r, item, field_required_text(r, item, "key")));
    EACH_ITEM (item, r, term, "matchFields") {
        field_required(r, item, "key");
        if (field_known_choice(r, item, "key", "metadata.name", 0) < 0) {
            list_add(r->atoms, never);
            continue;
        }
        if (list_count(field_texts(r, item, "values")) != 1)
            field_fail(r, item, "matchFields takes exactly one value");
        list_add(r->atoms, read_expression(r, item, kube_of(r)->names.name, "In NotIn", never));
    }
    selector all = list_end(r->atoms, begin);
    return all ? all : kube_of(r)->match_nothing;
}

matcher read_node_selector(struct reader *r, const struct doc *parent, const char *key)
{
    const struct doc *map = field_map(r, parent, key);
    if (!map)
        return NULL;
    field_expect_only(r, map, "nodeSelectorTerms");
    size_t begin = list_begin(r->atoms);
    size_t expressions = 0;
    EACH_ITEM (item, r, map, "nodeSelectorTerms") {
        selector term = read_node_term(r, item);
        if ((expressions += list_count(term)) > MAX_NODE_EXPRESSIONS) {
            field_fail(r, item, "a node affinity has more than %d expressions",
                       MAX_NODE_EXPRESSIONS);
            break;
        }
        list_add(r->atoms, term);
    }
    matcher terms = list_end(r->atoms, begin);
    return terms ? terms : list_of_one(r->atoms, kube_of(r)->match_nothing);
}
