/* Checks an expression as the API server does: resolves names, infers types, chooses overloads and
 * validates constants. It also notes which attributes the expression can read. */
#include "kube/cel/types.h"

struct checker {
    struct cel_tree *tree;
    struct {
        const char *name;
        const struct cel_type *type;
    } slots[CEL_MAX_SLOTS];
    size_t slot_count;
};

static const struct cel_overload *const libraries[] = {
    cel_operators,          cel_conversions,        cel_string_functions, cel_list_functions,
    cel_optional_functions, cel_quantity_functions, cel_semver_functions, cel_address_functions,
};

static const struct cel_type *check(struct checker *c, struct cel_node *node);

static const struct cel_type *spelled(struct checker *c, const char *spelling)
{
    return cel_type_spelled(c->tree, spelling);
}

static const struct cel_type *wrapped(struct checker *c, enum cel_kind kind,
                                      const struct cel_type *item)
{
    return cel_type_new(c->tree, kind, item, NULL);
}

static const struct cel_type *unsupported(struct checker *c, struct cel_node *node,
                                          const char *what, const char *name)
{
    *node = (struct cel_node){NODE_UNSUPPORTED, node->at, .next = node->next};
    node->name = arena_format(&c->tree->constants.arena, "%s%s", what, name);
    cel_doubt(c->tree, node->name);
    return spelled(c, "*");
}

static const struct cel_type *mismatch(struct checker *c, const struct cel_node *node,
                                       const char *name)
{
    struct text types = {0};
    for (const struct cel_node *child = node->first; child; child = child->next) {
        if (cel_type_contains(child->type, KIND_NULL)) /* It passes for a timestamp or duration. */
            cel_give_up(c->tree, "null as an argument of this function");
        text_separate(&types, ", ");
        text_add(&types, "%s", cel_kind_name(child->type->kind));
    }
    cel_refuse(c->tree, node->at, "\"%s\" does not apply to (%s)", name, text_view(&types));
    vec_free(&types);
    return spelled(c, "*");
}

static void check_children(struct checker *c, struct cel_node *node)
{
    for (struct cel_node *child = node->first; child; child = child->next)
        check(c, child);
}

static void check_bool(struct checker *c, struct cel_node *node)
{
    const struct cel_type *type = check(c, node);
    if (type->kind != KIND_BOOL && !cel_type_is_dynamic(type))
        cel_refuse(c->tree, node->at, "expected a bool, not %s", cel_kind_name(type->kind));
}

/* Notes that a value goes where the names that are read from it cannot be followed. */
static void note_escape(struct checker *c, const struct cel_type *type)
{
    c->tree->reads_any_name |=
        cel_type_contains(type, KIND_MAP) || cel_type_contains(type, KIND_DEVICE);
}

static const struct cel_type *check_name(struct checker *c, struct cel_node *node)
{
    for (node->slot = c->slot_count; node->slot--;)
        if (text_is(node->name, c->slots[node->slot].name))
            return c->slots[node->slot].type;
    if (text_is_one_of(node->name, "bool int uint double string bytes list map null_type type "
                                   "optional_type")) {
        node->kind = NODE_LITERAL;
        node->value = cel_text(KIND_TYPE, node->name);
        node->constant = true;
        return spelled(c, "t");
    }
    if (text_is_one_of(node->name, "google kubernetes net"))
        cel_give_up(c->tree, "a type's qualified name");
    cel_refuse(c->tree, node->at, "\"%s\" is not declared", node->name);
    return spelled(c, "*");
}

/* Returns the one type that Kubernetes requires of a literal's items, keys or values. */
static const struct cel_type *common_type(struct checker *c, const struct cel_node *item,
                                          bool in_pairs)
{
    const struct cel_type *type = item ? item->type : spelled(c, "_");
    while (item && (item = item->next) && (!in_pairs || (item = item->next))) {
        if (cel_type_contains(type, KIND_OPEN) || cel_type_contains(item->type, KIND_OPEN) ||
            cel_type_contains(type, KIND_TYPE))
            cel_doubt(c->tree, "checking a literal of types or of empty collections");
        if (!cel_types_are_same(type, item->type))
            cel_refuse(c->tree, item->at, "the items of a literal must all have the same type");
    }
    return type;
}

static const struct cel_type *check_collection(struct checker *c, struct cel_node *node)
{
    check_children(c, node);
    node->constant = true;
    for (const struct cel_node *child = node->first; child; child = child->next)
        node->constant &= child->constant;
    if (node->kind == NODE_LIST)
        return wrapped(c, KIND_LIST, common_type(c, node->first, false));
    return cel_type_new(c->tree, KIND_MAP, common_type(c, node->first, true),
                        common_type(c, node->first ? node->first->next : NULL, true));
}

static const struct cel_type *device_field(struct checker *c, const struct cel_node *field)
{
    const char *name = field->value.text;
    if (text_is(name, "driver"))
        return spelled(c, "s");
    if (text_is_one_of(name, "attributes capacity"))
        return spelled(c, *name == 'a' ? "{s{sa" : "{s{sq");
    if (text_is(name, "allowMultipleAllocations"))
        c->tree->names_multiple_allocations = true;
    else
        cel_refuse(c->tree, field->at, "a device has no field \"%s\"", name);
    return spelled(c, "b");
}

/* Returns the type of what a field or an index selects, or NULL if it cannot. */
static const struct cel_type *selected_type(struct checker *c, const struct cel_node *node,
                                            const struct cel_type *from)
{
    const struct cel_node *key = node->first->next;
    if (from->kind == KIND_OPEN)
        cel_doubt(c->tree, "inferring the type of an empty collection's items");
    if (cel_type_is_dynamic(from))
        return spelled(c, "*");
    if (node->kind != NODE_INDEX && from->kind == KIND_DEVICE)
        return device_field(c, key);
    if (from->kind == KIND_MAP)
        return node->kind != NODE_INDEX || cel_type_join(c->tree, key->type, from->of[0])
                   ? from->of[1]
                   : NULL;
    bool is_position = key->type->kind == KIND_INT || cel_type_is_dynamic(key->type);
    return from->kind == KIND_LIST && is_position ? from->of[0] : NULL;
}

static const struct cel_type *check_selection(struct checker *c, struct cel_node *node)
{
    check_children(c, node);
    const struct cel_node *key = node->first->next;
    const struct cel_type *from = node->first->type;
    bool from_optional = from->kind == KIND_OPTIONAL;
    const struct cel_type *type = selected_type(c, node, from_optional ? from->of[0] : from);
    if (!type)
        return mismatch(c, node, node->kind == NODE_INDEX ? "[]" : ".");
    if (key->kind != NODE_LITERAL)
        note_escape(c, from);
    else if (key->value.kind == KIND_STRING && node->kind != NODE_HAS)
        must_push(&c->tree->names, key->value.text);
    if (node->kind == NODE_HAS)
        return spelled(c, "b");
    if (node->kind == NODE_INDEX && cel_type_is_dynamic(from_optional ? from->of[0] : from))
        cel_doubt(c->tree, "checking an index into a value of unknown type");
    return node->optional || from_optional ? wrapped(c, KIND_OPTIONAL, type) : type;
}

static bool is_function(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        for (const struct cel_overload *overload = libraries[i]; overload->name; overload++)
            if (text_is(name, overload->name))
                return true;
    return false;
}

/* Sets the node's candidates. Returns the result's type, or NULL if there are none. */
static const struct cel_type *choose_overloads(struct checker *c, struct cel_node *node)
{
    const struct cel_type *result = NULL;
    const struct cel_candidate **last = &node->candidates;
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        for (const struct cel_overload *overload = libraries[i]; overload->name; overload++) {
            struct cel_candidate found = {overload};
            const struct cel_type *type = NULL;
            if (!text_is(node->name, overload->name) ||
                !(type = cel_type_apply(c->tree, overload->signature, node, &found)))
                continue;
            struct cel_candidate *kept = must(arena_take(&c->tree->constants.arena, sizeof *kept));
            *kept = found;
            *last = kept;
            last = &kept->next;
            result = !result || cel_types_are_same(result, type) ? type : spelled(c, "*");
        }
    return result;
}

static void check_pattern(struct checker *c, const struct cel_node *pattern)
{
    if (pattern->value.kind != KIND_STRING)
        return;
    const char *why = cel_check_pattern(&c->tree->constants, pattern->value.text);
    if (c->tree->constants.unsupported)
        cel_give_up(c->tree, "compiling regular expressions of this size");
    else if (why)
        cel_refuse(c->tree, pattern->at, "invalid regular expression: %s", why);
}

/* Upstream evaluates these parts as it builds the program, so their errors refuse it. */
static void check_constants(struct checker *c, struct cel_node *node)
{
    struct cel_run *run = &c->tree->constants;
    if (text_is(node->name, "matches") && node->first->kind == NODE_LITERAL)
        check_pattern(c, node->first); /* cel.ValidateRegexLiterals takes this for the pattern. */
    if (text_is_one_of(node->name, "matches .matches .find .findAll"))
        check_pattern(c, node->first->next);
    if (!(node->candidates->overload->traits & TRAIT_CONVERSION) || !node->first->constant)
        return;
    node->constant = true;
    node->value = cel_evaluate_tree(run, node, (struct cel_value){KIND_NULL});
    if (run->unsupported && !c->tree->doubt)
        c->tree->doubt = run->unsupported;
    if (!run->unsupported && node->value.kind == KIND_ERROR)
        cel_refuse(c->tree, node->at, "%s", node->value.text);
    run->unsupported = NULL; /* The evaluation for a device says so again, if it gets here. */
}

static const struct cel_type *check_call(struct checker *c, struct cel_node *node)
{
    if (*node->name == '.' && node->first->kind == NODE_NAME) {
        const char *full =
            arena_format(&c->tree->constants.arena, "%s%s", node->first->name, node->name);
        if (is_function(full)) {
            node->name = full;
            node->first = node->first->next;
            node->count--;
        }
    }
    if (!is_function(node->name))
        return unsupported(c, node, *node->name == '.' ? "the method " : "the function ",
                           node->name + (*node->name == '.'));
    check_children(c, node);
    const struct cel_type *type = choose_overloads(c, node);
    if (!type)
        return mismatch(c, node, node->name + (*node->name == '.'));
    for (const struct cel_node *child = node->first; child; child = child->next) {
        if (child->next || node->candidates->next ||
            !(node->candidates->overload->traits & TRAIT_ONLY_KEYS))
            note_escape(c, child->type);
        if (cel_type_contains(child->type, KIND_OPEN) && node->candidates->next)
            cel_doubt(c->tree, "inferring the type of an empty collection's items");
    }
    if (!cel_stopped(c->tree))
        check_constants(c, node);
    return type;
}

static const struct cel_type *check_conditional(struct checker *c, struct cel_node *node)
{
    check_bool(c, node->first);
    const struct cel_type *a = check(c, node->first->next), *b = check(c, node->first->next->next);
    const struct cel_type *type = cel_type_join(c->tree, b, a);
    note_escape(c, a);
    note_escape(c, b);
    return type ? type : mismatch(c, node, node->name);
}

static void declare(struct checker *c, const char *name, const struct cel_type *type)
{
    if (cel_type_contains(type, KIND_OPEN))
        cel_doubt(c->tree, "inferring the type of an empty collection's items");
    c->slots[c->slot_count].name = name;
    c->slots[c->slot_count++].type = type;
}

static const struct cel_type *check_optional_macro(struct checker *c, struct cel_node *node,
                                                   const struct cel_type *target)
{
    if (target->kind != KIND_OPTIONAL) {
        cel_give_up(c->tree, "optMap() or optFlatMap() of a value that may not be optional");
        return target;
    }
    declare(c, node->variables[0], target->of[0]);
    const struct cel_type *body = check(c, node->first->next);
    if (node->kind == NODE_OPTIONAL_MAP)
        return wrapped(c, KIND_OPTIONAL, body);
    if (body->kind != KIND_OPTIONAL)
        cel_give_up(c->tree, "optFlatMap() to a value that may not be optional");
    return body;
}

static const struct cel_type *check_comprehension(struct checker *c, struct cel_node *node,
                                                  const struct cel_type *range)
{
    const struct cel_type *key = range, *value = range;
    if (range->kind == KIND_MAP) {
        key = range->of[0];
        value = range->of[1];
    } else if (range->kind == KIND_LIST) {
        value = range->of[0];
        key = node->variables[1] ? spelled(c, "i") : value;
    } else if (range->kind != KIND_DYN && range->kind != KIND_OPEN) {
        cel_refuse(c->tree, node->at, "\"%s\" needs a list or a map, not %s", node->name + 1,
                   cel_kind_name(range->kind));
    }
    declare(c, node->variables[0], key);
    if (node->variables[1]) {
        declare(c, node->variables[1], value);
        note_escape(c, range);
    }
    struct cel_node *body = node->first->next;
    if (node->kind != NODE_TRANSFORM || body->next)
        check_bool(c, body);
    if (node->kind == NODE_TRANSFORM)
        return wrapped(c, KIND_LIST, check(c, body->next ? body->next : body));
    return node->kind == NODE_FILTER ? wrapped(c, KIND_LIST, key) : spelled(c, "b");
}

static const struct cel_type *check_macro(struct checker *c, struct cel_node *node)
{
    const struct cel_type *type = check(c, node->first);
    node->slot = c->slot_count;
    if (node->kind == NODE_BIND) {
        declare(c, node->variables[0], type);
        type = check(c, node->first->next);
    } else if (node->kind < NODE_ALL) {
        type = check_optional_macro(c, node, type);
    } else {
        type = check_comprehension(c, node, type);
    }
    c->slot_count = node->slot;
    return type;
}

static const struct cel_type *infer(struct checker *c, struct cel_node *node)
{
    switch (node->kind) {
    case NODE_LITERAL:
        node->constant = true;
        return cel_type_new(c->tree, node->value.kind, NULL, NULL);
    case NODE_NAME:
        return check_name(c, node);
    case NODE_LIST:
    case NODE_MAP:
        return check_collection(c, node);
    case NODE_SELECT:
    case NODE_HAS:
    case NODE_INDEX:
        return check_selection(c, node);
    case NODE_CALL:
        return check_call(c, node);
    case NODE_AND:
    case NODE_OR:
        for (struct cel_node *child = node->first; child; child = child->next)
            check_bool(c, child);
        return spelled(c, "b");
    case NODE_CONDITIONAL:
        return check_conditional(c, node);
    case NODE_UNSUPPORTED:
        return unsupported(c, node, "", node->name);
    default:
        return check_macro(c, node);
    }
}

static const struct cel_type *check(struct checker *c, struct cel_node *node)
{
    const struct cel_type *type = infer(c, node);
    node->type = type;
    return type;
}

void cel_check(struct cel_tree *tree)
{
    struct checker c = {tree};
    declare(&c, "device", spelled(&c, "D"));
    enum cel_kind kind = check(&c, tree->root)->kind;
    if (kind != KIND_BOOL && kind != KIND_ANY && !(kind == KIND_DYN && tree->doubt))
        cel_refuse(tree, tree->text, "the result must be a bool, not %s", cel_kind_name(kind));
}
