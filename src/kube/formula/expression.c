/* Implements expression.h by recursive descent. A loop in a list declares its variables after their
 * use, so variables are looked up in a second pass, bind(). */
#include "kube/formula/expression.h"

#include "kube/formula/functions.h"

#include <ctype.h>

struct formula *formula_make(struct compiler *c, enum formula_type type, struct formula *first,
                             struct formula *second, struct formula *third)
{
    struct formula *made = must(arena_take(c->arena, sizeof *made));
    *made = (struct formula){type, c->source->line, first};
    if (first && second)
        first->next = second;
    if (second && third)
        second->next = third;
    return made;
}

struct formula *formula_literal(struct compiler *c, const struct doc *value)
{
    struct formula *made = formula_make(c, FORMULA_LITERAL, NULL, NULL, NULL);
    made->literal = tree_present(value);
    return made;
}

static void fail_expecting(struct compiler *c, const char *wanted)
{
    if (*c->at)
        field_fail(c->r, c->source, "expected %s at \"%.30s\"", wanted, c->at);
    else
        field_fail(c->r, c->source, "expected %s at the end of the expression", wanted);
}

/* Skips spaces, and returns the length of the name or number that comes next. */
static size_t word_length(struct compiler *c)
{
    c->at += strspn(c->at, " \t\r\n");
    size_t length = 0;
    while (isalnum((unsigned char)c->at[length]) || c->at[length] == '_')
        length++;
    return length;
}

/* Reads the token if it comes next. After an error it reads nothing, which ends every loop. */
static bool accept(struct compiler *c, const char *token)
{
    size_t word = word_length(c), length = strlen(token);
    if (c->r->failed || !text_begins(c->at, token) || (word && word != length))
        return false;
    if (++c->parts > MAX_EXPRESSION_PARTS)
        field_fail(c->r, c->source, "this value has more than %d operators", MAX_EXPRESSION_PARTS);
    c->at += length;
    return true;
}

void expression_expect(struct compiler *c, const char *token)
{
    if (!accept(c, token) || (!*token && *c->at))
        fail_expecting(c, *token ? arena_format(c->arena, "\"%s\"", token) : "an operator");
}

static const struct doc *read_name(struct compiler *c)
{
    size_t length = word_length(c);
    if (!length || isdigit((unsigned char)*c->at))
        fail_expecting(c, "a name");
    c->at += length;
    return tree_text(c->arena, must_copy(c->arena, c->at - length, length));
}

static struct formula *call_of(struct compiler *c, const char *name, struct formula *first,
                               struct formula *second)
{
    struct formula *call = formula_make(c, FORMULA_CALL, first, second, NULL);
    call->function = function_find(name);
    return call;
}

static struct formula *read_expression(struct compiler *c);
static struct formula *read_binary(struct compiler *c, size_t level);

/* Reads the rest of the operands of `parent` up to `closer`, and returns how many it has in all. */
static size_t read_operands(struct compiler *c, struct formula *parent, const char *closer)
{
    size_t count = parent->first != NULL;
    for (struct formula *last = parent->first; last && accept(c, ","); count++)
        last = last->next = read_expression(c);
    expression_expect(c, closer);
    return count;
}

static struct formula *read_call(struct compiler *c, const char *name)
{
    struct formula *call = call_of(c, name, read_expression(c), NULL);
    size_t count = read_operands(c, call, ")");
    if (!call->function) {
        struct text names = {0};
        function_add_names(&names);
        field_fail(c->r, c->source, "there is no function %.80s%s", name,
                   field_suggest(c->r, name, text_view(&names)));
        vec_free(&names);
    } else if (count < call->function->fewest || count > call->function->most) {
        field_fail(c->r, c->source, "%s takes %s%zu argument%s, not %zu", name,
                   call->function->fewest < call->function->most ? "up to " : "",
                   call->function->most, plural(call->function->most), count);
    }
    return call;
}

/* Reads the head of a loop, and returns the list. `names[1]` is "" if the key has no name. */
static struct formula *read_loop(struct compiler *c, const struct doc *names[2])
{
    names[0] = read_name(c);
    names[1] = accept(c, ",") ? read_name(c) : tree_text(c->arena, "");
    expression_expect(c, "in");
    return read_binary(c, 0);
}

/* Until its variables are bound, a loop keeps their names as a chain in `literal`. */
static struct formula *read_list(struct compiler *c)
{
    if (accept(c, "]"))
        return formula_make(c, FORMULA_LIST, NULL, NULL, NULL);
    struct formula *item = read_expression(c);
    if (!accept(c, "for")) {
        struct formula *list = formula_make(c, FORMULA_LIST, item, NULL, NULL);
        read_operands(c, list, "]");
        return list;
    }
    const struct doc *names[2];
    struct formula *source = read_loop(c, names);
    if (accept(c, "if"))
        item = formula_make(c, FORMULA_IF, read_binary(c, 0), item, NULL);
    expression_expect(c, "]");
    struct formula *loop = formula_make(c, FORMULA_EACH, source, item, NULL);
    ((struct doc *)names[0])->next = (struct doc *)names[1];
    loop->literal = names[0];
    return loop;
}

static struct formula *read_quoted(struct compiler *c)
{
    const char *start = c->at + 1, *end = strchr(start, *c->at);
    if (!end) {
        field_fail(c->r, c->source, "the text %.30s has no closing quote", c->at);
        return formula_literal(c, NULL);
    }
    c->at = end + 1;
    return formula_literal(c,
                           tree_text(c->arena, must_copy(c->arena, start, (size_t)(end - start))));
}

static struct formula *read_number(struct compiler *c, bool is_negative)
{
    size_t length = word_length(c);
    long long number = 0;
    if (!text_to_integer(must_copy(c->arena, c->at, length), &number))
        fail_expecting(c, "a whole number");
    c->at += length;
    return formula_literal(c, tree_number(c->arena, is_negative ? -number : number));
}

static struct formula *read_operand(struct compiler *c)
{
    if (accept(c, "(")) {
        struct formula *inner = read_expression(c);
        expression_expect(c, ")");
        return inner;
    }
    if (accept(c, "["))
        return read_list(c);
    bool is_negative = accept(c, "-");
    if (is_negative || isdigit((unsigned char)*c->at))
        return read_number(c, is_negative);
    if (*c->at == '"' || *c->at == '\'')
        return read_quoted(c);
    if (!word_length(c))
        fail_expecting(c, "a value");
    const struct doc *name = read_name(c);
    if (text_is_one_of(name->text, "true false null"))
        return formula_literal(c, *name->text == 'n' ? NULL : tree_bool(*name->text == 't'));
    if (accept(c, "("))
        return read_call(c, name->text);
    struct formula *variable = formula_literal(c, name);
    variable->type = FORMULA_VARIABLE;
    return variable;
}

static struct formula *read_path(struct compiler *c)
{
    for (struct formula *value = read_operand(c);;) {
        if (accept(c, ".")) {
            value = call_of(c, "[]", value, formula_literal(c, read_name(c)));
        } else if (accept(c, "[")) {
            value = call_of(c, "[]", value, read_expression(c));
            expression_expect(c, "]");
        } else {
            return value;
        }
    }
}

/* The binary operators, from the loosest binding. A symbol comes before any that it begins with. */
static const struct {
    const char *symbols[9];
    enum formula_type type;
} levels[] = {
    {{"or"}, FORMULA_OR},
    {{"and"}, FORMULA_AND},
    {{"==", "!=", "<=", ">=", "<", ">", "in", "not in"}, FORMULA_CALL},
    {{"+", "-"}, FORMULA_CALL},
    {{"*", "/", "%"}, FORMULA_CALL},
    {{"??"}, FORMULA_DEFAULT},
};

enum {
    COMPARISON_LEVEL = 2
};

/* Reads an operator of this level, and returns it. Returns NULL if none comes next. */
static const char *accept_operator(struct compiler *c, size_t level)
{
    for (const char *const *symbol = levels[level].symbols; *symbol; symbol++) {
        bool is_not_in = text_is(*symbol, "not in");
        if (!accept(c, is_not_in ? "not" : *symbol))
            continue;
        if (is_not_in)
            expression_expect(c, "in");
        return *symbol;
    }
    return NULL;
}

static struct formula *read_binary(struct compiler *c, size_t level)
{
    if (level == COUNT_OF(levels))
        return read_path(c);
    if (level == COMPARISON_LEVEL && accept(c, "not"))
        return call_of(c, "not", read_binary(c, level), NULL);
    struct formula *left = read_binary(c, level + 1);
    for (const char *symbol; (symbol = accept_operator(c, level));) {
        struct formula *right = read_binary(c, level + 1);
        left = levels[level].type != FORMULA_CALL
                   ? formula_make(c, levels[level].type, left, right, NULL)
               : text_is(symbol, "not in") ? call_of(c, "not", call_of(c, "in", left, right), NULL)
                                           : call_of(c, symbol, left, right);
    }
    return left;
}

static struct formula *read_expression(struct compiler *c)
{
    if (++c->depth > MAX_EXPRESSION_DEPTH)
        field_fail(c->r, c->source, "this expression is nested more than %d deep",
                   MAX_EXPRESSION_DEPTH);
    struct formula *value = read_binary(c, 0);
    if (accept(c, "if")) {
        struct formula *condition = read_binary(c, 0);
        value = formula_make(c, FORMULA_IF, condition, value,
                             accept(c, "else") ? read_expression(c) : NULL);
    }
    c->depth--;
    return value;
}

static void bind_variable(struct compiler *c, struct formula *variable,
                          const struct variable *variables)
{
    const char *name = variable->literal->text;
    for (const struct variable *at = variables; at; at = at->outer, variable->distance++)
        if (text_is(at->name, name))
            return;
    struct text names = {0};
    for (const struct variable *at = variables; at; at = at->outer)
        if (*at->name)
            text_add(&names, "%s ", at->name);
    field_fail(c->r, c->source, "there is no variable %.80s%s", name,
               field_suggest(c->r, name, text_view(&names)));
    vec_free(&names);
}

static void bind(struct compiler *c, struct formula *formula, const struct variable *variables)
{
    if (c->r->failed)
        return;
    if (formula->type == FORMULA_VARIABLE) {
        bind_variable(c, formula, variables);
    } else if (formula->type == FORMULA_EACH) {
        struct variable item = {formula->literal->text, .outer = variables};
        bind(c, formula->first, variables);
        bind(c, formula->first->next,
             &(struct variable){formula->literal->next->text, .outer = &item});
    } else {
        for (struct formula *operand = formula->first; operand; operand = operand->next)
            bind(c, operand, variables);
    }
}

struct formula *expression_compile(struct compiler *c, const struct variable *variables)
{
    struct formula *formula = read_expression(c);
    bind(c, formula, variables);
    return formula;
}

struct formula *expression_compile_loop(struct compiler *c, const struct variable *variables,
                                        struct variable declared[2])
{
    const struct doc *names[2];
    struct formula *list = read_loop(c, names);
    bind(c, list, variables);
    declared[0] = (struct variable){names[0]->text, .outer = variables};
    declared[1] = (struct variable){names[1]->text, .outer = &declared[0]};
    return list;
}
