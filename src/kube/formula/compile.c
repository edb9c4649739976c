/* Compiles the YAML of a formula: texts with `$(...)` in them, lists, and maps with directives. */
#include "kube/formula/expression.h"
#include "kube/formula/functions.h"

#define DIRECTIVES "$each $let $if $then $else $merge"

enum {
    MAX_VARIABLES = 200,
};

/* Appends an operand. `tail` begins as the address of a formula's `first`. */
static struct formula **append(struct formula **tail, struct formula *operand)
{
    *tail = operand;
    return &operand->next;
}

static struct compiler compiler_at(const struct compiler *outer, const struct doc *doc)
{
    return (struct compiler){outer->r, outer->arena, doc, doc->type < DOC_LIST ? doc->text : ""};
}

/* Compiles `c->at`. A text that is one expression and nothing else has that expression's type. */
static struct formula *compile_text(struct compiler *c, const struct variable *variables)
{
    if (!strstr(c->at, "$("))
        return formula_literal(c, tree_text(c->arena, c->at));
    struct formula *joined = formula_make(c, FORMULA_TEXT, NULL, NULL, NULL);
    for (struct formula **tail = &joined->first; *c->at && !c->r->failed;) {
        const char *start = strstr(c->at, "$(");
        size_t plain = start ? (size_t)(start - c->at) : strlen(c->at);
        if (plain)
            tail = append(
                tail, formula_literal(c, tree_text(c->arena, must_copy(c->arena, c->at, plain))));
        c->at += plain;
        if (!start)
            break;
        c->at += strlen("$(");
        tail = append(tail, expression_compile(c, variables));
        expression_expect(c, ")");
    }
    return joined->first && !joined->first->next ? joined->first : joined;
}

/* Compiles the entries of a map that are not directives. */
static struct formula *compile_entries(struct compiler *c, const struct variable *variables)
{
    struct formula *map = formula_make(c, FORMULA_MAP, NULL, NULL, NULL), **tail = &map->first;
    EACH_VALUE (entry, c->source) {
        if (text_is_one_of(entry->key, DIRECTIVES))
            continue;
        if (*entry->key == '$' && entry->key[1] != '(')
            field_fail(c->r, entry, "there is no directive %.80s%s", entry->key,
                       field_suggest(c->r, entry->key, DIRECTIVES));
        struct compiler key = {c->r, c->arena, entry, entry->key};
        tail = append(tail, compile_text(&key, variables));
        tail = append(tail, formula_compile(c->r, c->arena, entry, variables));
    }
    return map;
}

/* Compiles what a map stands for if its condition holds. */
static struct formula *compile_value(struct compiler *c, const struct variable *variables)
{
    const struct doc *then = doc_get(c->source, "$then"), *base = doc_get(c->source, "$merge");
    struct formula *entries = compile_entries(c, variables);
    if (then && (base || entries->first))
        field_fail(c->r, then, "$then is the whole value, so no entries or $merge go beside it");
    if (then)
        return formula_compile(c->r, c->arena, then, variables);
    if (!base)
        return entries;
    struct formula *merge =
        formula_make(c, FORMULA_CALL, formula_compile(c->r, c->arena, base, variables),
                     entries->first ? entries : NULL, NULL);
    merge->function = function_find("merge");
    return merge;
}

/* Begins to compile the value of `$if` or `$each`, which is an expression with no `$(...)`. */
static struct compiler bare_expression(const struct compiler *c, const struct doc *doc)
{
    struct compiler inner = compiler_at(c, doc);
    if (doc->type >= DOC_LIST)
        field_fail(c->r, doc, "%s takes an expression; put it in quotes or parentheses", doc->key);
    else if (text_begins(inner.at, "$("))
        field_fail(c->r, doc, "%s takes an expression without $(...) around it", doc->key);
    return inner;
}

static struct formula *compile_condition(struct compiler *c, const struct variable *variables)
{
    const struct doc *test = doc_get(c->source, "$if"), *otherwise = doc_get(c->source, "$else");
    if (otherwise && !test)
        field_fail(c->r, otherwise, "$else needs an $if beside it");
    if (!test)
        return compile_value(c, variables);
    struct compiler inner = bare_expression(c, test);
    struct formula *condition = expression_compile(&inner, variables);
    expression_expect(&inner, "");
    struct formula *value = compile_value(c, variables);
    return formula_make(c, FORMULA_IF, condition, value,
                        otherwise ? formula_compile(c->r, c->arena, otherwise, variables) : NULL);
}

/* Declares the variables of a `$let` from `entry` on, and compiles the rest of the map. */
static struct formula *compile_variables(struct compiler *c, const struct doc *entry,
                                         const struct variable *variables)
{
    size_t count = 0;
    for (const struct variable *at = variables; entry && at; at = at->outer)
        if (++count == MAX_VARIABLES)
            field_fail(c->r, entry, "there are more than %d variables here", MAX_VARIABLES);
    if (!entry || c->r->failed)
        return compile_condition(c, variables);
    struct formula *value = formula_compile(c->r, c->arena, entry, variables);
    return formula_make(
        c, FORMULA_LET, value,
        compile_variables(c, entry->next, &(struct variable){entry->key, .outer = variables}),
        NULL);
}

static struct formula *compile_map(struct compiler *c, const struct variable *variables)
{
    const struct doc *loop = doc_get(c->source, "$each"),
                     *first_variable = field_first(c->r, c->source, "$let", DOC_MAP);
    if (!loop)
        return compile_variables(c, first_variable, variables);
    struct compiler inner = bare_expression(c, loop);
    struct variable declared[2];
    struct formula *list = expression_compile_loop(&inner, variables, declared);
    expression_expect(&inner, "");
    return formula_make(c, FORMULA_EACH, list, compile_variables(c, first_variable, &declared[1]),
                        NULL);
}

struct formula *formula_compile(struct reader *r, struct arena *arena, const struct doc *doc,
                                const struct variable *variables)
{
    struct compiler c = compiler_at(&(struct compiler){r, arena}, doc);
    if (doc->type == DOC_MAP)
        return compile_map(&c, variables);
    if (doc->type == DOC_TEXT)
        return compile_text(&c, variables);
    if (doc->type != DOC_LIST) {
        struct doc *literal = doc_copy(arena, doc);
        tree_clear_lines(literal);
        return formula_literal(&c, literal);
    }
    struct formula *list = formula_make(&c, FORMULA_LIST, NULL, NULL, NULL), **tail = &list->first;
    EACH_VALUE (item, doc)
        tail = append(tail, formula_compile(r, arena, item, variables));
    return list;
}
