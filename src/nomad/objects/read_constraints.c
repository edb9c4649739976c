/* Reads constraints, affinities and spreads, and validates them as the server does. */
#include "base/util/regex.h"
#include "nomad/objects/read.h"
#include "nomad/objects/version.h"

#define NODE_TARGETS                                                                               \
    "${node.unique.id} ${node.unique.name} ${node.datacenter} ${node.class} ${node.pool}"

const struct nomad_constraint *constraint_make(struct nomad *nomad, const char *left,
                                               const char *operator_name, const char *right,
                                               int64_t weight)
{
    struct atoms *atoms = nomad->atoms;
    return ATOM(atoms, struct nomad_constraint, atom_text(atoms, left), atom_text(atoms, right),
                atom_text(atoms, operator_name), comparison_named(operator_name), weight);
}

static const struct nomad_constraint *read_constraint(struct reader *r, const struct doc *doc,
                                                      int64_t weight)
{
    return constraint_make(nomad_of(r), field_text_or(r, doc, "LTarget", ""),
                           field_text_or(r, doc, "Operand", ""),
                           field_text_or(r, doc, "RTarget", ""), weight);
}

static void check_right_side(struct reader *r, const struct doc *doc,
                             const struct nomad_constraint *c)
{
    bool is_unary = c->comparison == COMPARE_IS_SET || c->comparison == COMPARE_IS_NOT_SET;
    bool is_version = c->comparison == COMPARE_VERSION || c->comparison == COMPARE_SEMVER;
    const char *fault;
    char *end;
    if (c->comparison == COMPARE_DISTINCT_PROPERTY) {
        if (*c->right && (strtoll(c->right, &end, 10) < 1 || *end))
            field_fail(r, doc, "distinct_property needs a count of 1 or more, not \"%.80s\"",
                       c->right);
    } else if (is_unary == (*c->right != '\0')) {
        field_fail(r, doc, "the operator \"%s\" %s RTarget (a value)", c->operator_name,
                   is_unary ? "takes no" : "needs an");
    } else if (is_version && !version_range_is_valid(c->right, c->comparison == COMPARE_SEMVER)) {
        field_fail(r, doc, "\"%.80s\" is not a %s constraint like \">= 1.2.0, < 2.0.0\"", c->right,
                   c->operator_name);
    } else if (c->comparison == COMPARE_PATTERN && (fault = regex_check(c->right))) {
        field_fail(r, doc, "stowplan cannot compile the regular expression \"%.80s\": %s", c->right,
                   fault);
    }
}

static void check(struct reader *r, const struct doc *doc, const struct nomad_constraint *c)
{
    if (!r->is_strict || c->comparison == COMPARE_DISTINCT_HOSTS)
        return;
    if (c->comparison == COMPARE_UNKNOWN)
        field_fail(r, doc, "the operator \"%.80s\" is not one of: %s", c->operator_name,
                   COMPARISON_NAMES);
    if (!*c->left)
        field_fail(r, doc, "the operator \"%s\" needs an LTarget (an attribute)", c->operator_name);
    check_right_side(r, doc, c);
}

static bool is_valid_target(const char *target)
{
    return !operand_is_target(target) || text_is_one_of(target, NODE_TARGETS) ||
           (text_ends(target, "}") &&
            (text_begins(target, "${attr.") || text_begins(target, "${meta.") ||
             text_begins(target, "${device.")));
}

LIST(struct nomad_constraint) nomad_read_constraints(struct reader *r, const struct doc *parent,
                                                     bool may_be_distinct)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (doc, r, parent, "Constraints") {
        const struct nomad_constraint *c = read_constraint(r, doc, 0);
        check(r, doc, c);
        if (!is_valid_target(c->left))
            reject(r, doc, "\"%.80s\" is not an attribute of a node%s", c->left,
                   field_suggest(r, c->left, NODE_TARGETS));
        if (!may_be_distinct && text_begins(c->operator_name, "distinct_"))
            reject(r, doc, "%s belongs to a job or a group", c->operator_name);
        list_add(r->atoms, c);
    }
    return list_end(r->atoms, begin);
}

LIST(struct nomad_constraint) nomad_read_affinities(struct reader *r, const struct doc *parent)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (doc, r, parent, "Affinities") {
        const struct nomad_constraint *c =
            read_constraint(r, doc, value_integer(r, field_get(r, doc, "Weight"), 50, -100, 100));
        if (c->comparison >= COMPARE_IS_SET && c->comparison != COMPARE_UNKNOWN)
            reject(r, doc, "an affinity cannot have the operator \"%s\"", c->operator_name);
        check(r, doc, c);
        if (c->weight)
            list_add(r->atoms, c);
        else
            reject(r, doc, "an affinity's weight cannot be 0");
    }
    return list_end(r->atoms, begin);
}

static LIST(struct spread_target) read_targets(struct reader *r, const struct doc *spread)
{
    struct map seen = {0};
    int64_t sum = 0;
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (doc, r, spread, "SpreadTarget") {
        struct spread_target target = {field_text_or(r, doc, "Value", ""),
                                       value_integer(r, field_get(r, doc, "Percent"), 0, 0, 100)};
        if (must_slot(&seen, target.value)->number++)
            field_fail(r, doc, "a spread has the target \"%.80s\" twice", target.value);
        if ((sum += target.percent) > 100)
            field_fail(r, doc, "the targets of a spread add up to more than 100%%");
        list_add(r->atoms, ATOM_OF(r->atoms, struct spread_target, &target));
    }
    map_free(&seen);
    return list_end(r->atoms, begin);
}

LIST(struct spread_block) nomad_read_spreads(struct reader *r, const struct doc *parent)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (doc, r, parent, "Spreads") {
        struct spread_block block = {field_required_text(r, doc, "Attribute"), read_targets(r, doc),
                                     value_integer(r, field_get(r, doc, "Weight"), 50, 1, 100)};
        list_add(r->atoms, ATOM_OF(r->atoms, struct spread_block, &block));
    }
    return list_end(r->atoms, begin);
}
