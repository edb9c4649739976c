/* Parses CEL by recursive descent, and recognises its macros. After a failure every token is the
 * end, so the functions return at once, with nodes that nobody looks at. */
#include "kube/cel/lexer.h"

struct parser {
    struct cel_tree *tree;
    struct cel_token token;
    unsigned depth;
};

static struct cel_node *expression(struct parser *p);

static struct cel_token peek(struct parser *p)
{
    return cel_next_token(p->tree, p->token.at + p->token.length);
}

static bool token_is(struct cel_token token, const char *symbol)
{
    return token.kind == TOKEN_SYMBOL && token.length == strlen(symbol) &&
           text_begins(token.at, symbol);
}

static bool accept(struct parser *p, const char *symbol)
{
    if (cel_stopped(p->tree) || !token_is(p->token, symbol))
        return false;
    p->token = peek(p);
    return true;
}

static void expect(struct parser *p, const char *symbol)
{
    if (!accept(p, symbol))
        cel_refuse(p->tree, p->token.at, "expected \"%s\"", symbol);
}

static const char *take_name(struct parser *p, const char *what)
{
    if (p->token.kind != TOKEN_NAME)
        cel_refuse(p->tree, p->token.at, "expected %s", what);
    const char *name = must_copy(&p->tree->constants.arena, p->token.at, p->token.length);
    p->token = peek(p);
    return name;
}

static struct cel_node *new_node(struct parser *p, enum cel_node_kind kind, const char *at,
                                 const char *name)
{
    struct cel_node *node = must(arena_take(&p->tree->constants.arena, sizeof *node));
    *node = (struct cel_node){kind, at, name};
    return node;
}

static void limit_depth(struct parser *p, unsigned depth)
{
    if (depth >= CEL_MAX_DEPTH)
        cel_give_up(p->tree, "an expression that is nested 100 deep");
}

/* Appends a child, and returns the parent. */
static struct cel_node *add(struct parser *p, struct cel_node *parent, struct cel_node *child)
{
    struct cel_node **last = &parent->first;
    while (*last)
        last = &(*last)->next;
    *last = child;
    parent->count++;
    if (parent->height <= child->height)
        parent->height = child->height + 1;
    limit_depth(p, parent->height);
    return parent;
}

static void arguments(struct parser *p, struct cel_node *call)
{
    if (accept(p, ")"))
        return;
    do
        add(p, call, expression(p));
    while (accept(p, ","));
    expect(p, ")");
}

static struct cel_node *collection(struct parser *p, struct cel_node *node, const char *end)
{
    if (!accept(p, ","))
        while (!token_is(p->token, end)) {
            if (accept(p, "?"))
                cel_give_up(p->tree, "an optional item in a list or map");
            add(p, node, expression(p));
            if (node->kind == NODE_MAP) {
                expect(p, ":");
                add(p, node, expression(p));
            }
            if (!accept(p, ","))
                break;
        }
    expect(p, end);
    return node;
}

static bool is_signed_number(struct parser *p)
{
    if (!token_is(p->token, "-"))
        return false;
    struct cel_token next = peek(p);
    return next.kind == TOKEN_LITERAL &&
           (next.value.kind == KIND_INT || next.value.kind == KIND_DOUBLE);
}

static struct cel_node *literal(struct parser *p, bool negative)
{
    struct cel_node *node = new_node(p, NODE_LITERAL, p->token.at, "a bytes literal");
    struct cel_value value = p->token.value;
    if (p->token.kind == TOKEN_BYTES)
        node->kind = NODE_UNSUPPORTED;
    else if (negative)
        value =
            value.kind == KIND_INT ? cel_number(KIND_INT, -value.number) : cel_double(-value.real);
    else if (value.kind == KIND_INT && value.number > INT64_MAX)
        cel_refuse(p->tree, node->at, "the number is too large");
    node->value = value;
    p->token = peek(p);
    return node;
}

static struct cel_node *name_or_call(struct parser *p)
{
    struct cel_node *node = new_node(p, NODE_NAME, p->token.at, NULL);
    node->name = take_name(p, "a value");
    if (text_is_one_of(node->name, "as break const continue else for function if import let loop "
                                   "package namespace return var void while"))
        cel_refuse(p->tree, node->at, "\"%s\" is a reserved word", node->name);
    if (!accept(p, "("))
        return node;
    node->kind = NODE_CALL;
    arguments(p, node);
    if (!text_is(node->name, "has") || node->count != 1)
        return node;
    if (node->first->kind == NODE_HAS)
        cel_give_up(p->tree, "has() of has()");
    if (node->first->kind != NODE_SELECT || node->first->optional)
        cel_refuse(p->tree, node->at, "has() needs a field, as in has(a.b)");
    node->first->kind = NODE_HAS;
    return node->first;
}

static struct cel_node *primary(struct parser *p)
{
    const char *at = p->token.at;
    bool negative = is_signed_number(p) && accept(p, "-");
    if (p->token.kind == TOKEN_LITERAL || p->token.kind == TOKEN_BYTES)
        return literal(p, negative);
    if (accept(p, "["))
        return collection(p, new_node(p, NODE_LIST, at, NULL), "]");
    if (accept(p, "{"))
        return collection(p, new_node(p, NODE_MAP, at, NULL), "}");
    if (accept(p, "(")) {
        struct cel_node *inner = expression(p);
        expect(p, ")");
        return inner;
    }
    if (accept(p, ".") && p->token.kind == TOKEN_NAME)
        cel_give_up(p->tree, "a name that begins with a dot");
    else if (*at == '.')
        cel_refuse(p->tree, at, "expected a value");
    return name_or_call(p);
}

/* Takes the call's second child as the name of a variable. */
static const char *take_variable(struct parser *p, struct cel_node *call)
{
    const struct cel_node *variable = call->first->next;
    call->first->next = variable->next;
    call->count--;
    if (variable->kind != NODE_NAME)
        cel_refuse(p->tree, variable->at, "expected a variable's name");
    else if (text_is(variable->name, "__result__"))
        cel_give_up(p->tree, "the variable __result__");
    return variable->name;
}

static void recognise_macro(struct parser *p, struct cel_node *call)
{
    static const struct macro {
        const char *name;
        size_t arguments, variables;
        enum cel_node_kind kind;
    } macros[] = {
        {".all", 2, 1, NODE_ALL},
        {".all", 3, 2, NODE_ALL},
        {".exists", 2, 1, NODE_EXISTS},
        {".exists", 3, 2, NODE_EXISTS},
        {".exists_one", 2, 1, NODE_EXISTS_ONE},
        {".exists_one", 3, 2, NODE_EXISTS_ONE},
        {".existsOne", 3, 2, NODE_EXISTS_ONE},
        {".filter", 2, 1, NODE_FILTER},
        {".map", 2, 1, NODE_TRANSFORM},
        {".map", 3, 1, NODE_TRANSFORM},
        {".transformList", 3, 2, NODE_TRANSFORM},
        {".transformList", 4, 2, NODE_TRANSFORM},
        {".optMap", 2, 1, NODE_OPTIONAL_MAP},
        {".optFlatMap", 2, 1, NODE_OPTIONAL_FLAT_MAP},
        {".bind", 3, 1, NODE_BIND},
    };
    bool on_cel = call->first->kind == NODE_NAME && text_is(call->first->name, "cel");
    EACH_OF (const struct macro, macro, macros, COUNT_OF(macros)) {
        if (!text_is(call->name, macro->name) || call->count != macro->arguments + 1 ||
            (macro->kind == NODE_BIND && !on_cel))
            continue;
        call->kind = macro->kind;
        for (size_t i = 0; i < macro->variables; i++)
            call->variables[i] = take_variable(p, call);
        if (call->variables[1] && text_is(call->variables[0], call->variables[1]))
            cel_refuse(p->tree, call->at, "the two variables have the same name");
        if (macro->kind == NODE_BIND) {
            call->first = call->first->next;
            call->count--;
        }
        return;
    }
}

static struct cel_node *field_or_method(struct parser *p, struct cel_node *operand)
{
    struct cel_node *node = add(p, new_node(p, NODE_SELECT, p->token.at, NULL), operand);
    node->optional = accept(p, "?");
    const char *name = take_name(p, "a field's name");
    if (node->optional || !accept(p, "(")) {
        struct cel_node *field = new_node(p, NODE_LITERAL, node->at, NULL);
        field->value = cel_text(KIND_STRING, name);
        return add(p, node, field);
    }
    node->kind = NODE_CALL;
    node->name = arena_format(&p->tree->constants.arena, ".%s", name);
    arguments(p, node);
    recognise_macro(p, node);
    return node;
}

static struct cel_node *member(struct parser *p)
{
    for (struct cel_node *node = primary(p);;) {
        const char *at = p->token.at;
        if (accept(p, ".")) {
            node = field_or_method(p, node);
        } else if (accept(p, "[")) {
            node = add(p, new_node(p, NODE_INDEX, at, NULL), node);
            node->optional = accept(p, "?");
            add(p, node, expression(p));
            expect(p, "]");
        } else {
            if (token_is(p->token, "{") && (node->kind == NODE_NAME || node->kind == NODE_SELECT))
                cel_give_up(p->tree, "a message literal");
            return node;
        }
    }
}

/* As upstream, two of the same operator cancel out before any type is checked. */
static struct cel_node *unary(struct parser *p)
{
    const char *at = p->token.at, *symbol = token_is(p->token, "!") ? "!" : "-";
    bool odd = false;
    if (!is_signed_number(p))
        while (accept(p, symbol))
            odd = !odd;
    struct cel_node *operand = member(p);
    return odd ? add(p, new_node(p, NODE_CALL, at, symbol), operand) : operand;
}

static struct cel_node *binary(struct parser *p, size_t level)
{
    static const char *const levels[][8] = {
        {"||"}, {"&&"}, {"==", "!=", "<", "<=", ">", ">=", "in"}, {"+", "-"}, {"*", "/", "%"}};
    if (level == COUNT_OF(levels))
        return unary(p);
    enum cel_node_kind kind = level == 0 ? NODE_OR : level == 1 ? NODE_AND : NODE_CALL;
    struct cel_node *node = binary(p, level + 1);
    for (bool first = true;; first = false) {
        const char *at = p->token.at, *const *symbol = levels[level];
        while (*symbol && !accept(p, *symbol))
            symbol++;
        if (!*symbol)
            return node;
        if (first || kind == NODE_CALL)
            node = add(p, new_node(p, kind, at, *symbol), node);
        add(p, node, binary(p, level + 1));
    }
}

static struct cel_node *expression(struct parser *p)
{
    limit_depth(p, ++p->depth);
    struct cel_node *node = binary(p, 0);
    const char *at = p->token.at;
    if (accept(p, "?")) {
        node = add(p, new_node(p, NODE_CONDITIONAL, at, "?:"), node);
        add(p, node, binary(p, 0));
        expect(p, ":");
        add(p, node, expression(p));
    }
    p->depth--;
    return node;
}

void cel_parse(struct cel_tree *tree)
{
    struct parser p = {tree, cel_next_token(tree, tree->text)};
    tree->root = expression(&p);
    if (p.token.kind != TOKEN_END)
        cel_refuse(tree, p.token.at, "expected an operator or the end");
}
