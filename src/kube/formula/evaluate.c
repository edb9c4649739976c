/* Evaluates a compiled formula. */
#include "kube/formula/formula.h"
#include "kube/formula/functions.h"

#define EACH_OPERAND(operand, formula)                                                             \
    for (const struct formula *operand = (formula)->first; operand; (operand) = (operand)->next)

static const struct doc *call_function(struct evaluation *e, const struct formula *formula,
                                       const struct variable *variables)
{
    struct call call = {e, formula->function->name};
    EACH_OPERAND (operand, formula)
        call.arguments[call.count++] = formula_evaluate(e, operand, variables);
    e->row_line = formula->line;
    return e->failed ? NULL : tree_present(formula->function->run(&call));
}

static const struct doc *loop(struct evaluation *e, const struct formula *formula,
                              const struct variable *variables)
{
    struct tree_builder list = tree_begin(e, DOC_LIST);
    const struct doc *source =
        tree_as_collection(e, formula_evaluate(e, formula->first, variables));
    int64_t index = 0;
    for (const struct doc *item = tree_first(source); item && !e->failed; item = item->next) {
        struct variable value = {.value = tree_present(item), .outer = variables},
                        key = {.value = item->key ? tree_text(e->arena, item->key)
                                                  : tree_number(e->arena, index++),
                               .outer = &value};
        tree_add_items(&list, formula_evaluate(e, formula->first->next, &key));
    }
    return list.made;
}

static const struct doc *make_list(struct evaluation *e, const struct formula *formula,
                                   const struct variable *variables)
{
    struct tree_builder list = tree_begin(e, DOC_LIST);
    EACH_OPERAND (item, formula)
        tree_add_items(&list, formula_evaluate(e, item, variables));
    return list.made;
}

static const struct doc *make_map(struct evaluation *e, const struct formula *formula,
                                  const struct variable *variables)
{
    struct tree_builder map = tree_begin(e, DOC_MAP);
    for (const struct formula *key = formula->first; key; key = key->next->next) {
        const char *name = tree_as_text(e, formula_evaluate(e, key, variables));
        if (*name && tree_get(e, map.made, name))
            evaluation_fail(e, NULL, "the key \"%.80s\" appears twice in one map", name);
        else if (*name)
            tree_add(&map, name, formula_evaluate(e, key->next, variables));
    }
    return map.made;
}

static const struct doc *make_text(struct evaluation *e, const struct formula *formula,
                                   const struct variable *variables)
{
    struct text joined = {0};
    EACH_OPERAND (part, formula)
        text_add(&joined, "%s", tree_as_text(e, formula_evaluate(e, part, variables)));
    const char *text = must_copy(e->arena, text_view(&joined), joined.count);
    vec_free(&joined);
    return tree_text(e->arena, text);
}

/* Evaluates a formula whose first operand decides what else is evaluated. */
static const struct doc *choose(struct evaluation *e, const struct formula *formula,
                                const struct variable *variables)
{
    const struct doc *first = formula_evaluate(e, formula->first, variables);
    const struct formula *second = formula->first->next;
    switch (formula->type) {
    case FORMULA_DEFAULT:
        return first ? first : formula_evaluate(e, second, variables);
    case FORMULA_AND:
        return tree_is_true(first) ? formula_evaluate(e, second, variables) : first;
    case FORMULA_OR:
        return tree_is_true(first) ? first : formula_evaluate(e, second, variables);
    case FORMULA_LET:
        return formula_evaluate(e, second, &(struct variable){.value = first, .outer = variables});
    default:
        return formula_evaluate(e, tree_is_true(first) ? second : second->next, variables);
    }
}

const struct doc *formula_evaluate(struct evaluation *e, const struct formula *formula,
                                   const struct variable *variables)
{
    if (!formula)
        return NULL;
    e->row_line = formula->line;
    if (!evaluation_spend(e, 1))
        return NULL;
    switch (formula->type) {
    case FORMULA_LITERAL:
        return formula->literal;
    case FORMULA_VARIABLE:
        for (size_t i = 0; i < formula->distance; i++)
            variables = variables->outer;
        return variables->value;
    case FORMULA_CALL:
        return call_function(e, formula, variables);
    case FORMULA_EACH:
        return loop(e, formula, variables);
    case FORMULA_LIST:
        return make_list(e, formula, variables);
    case FORMULA_MAP:
        return make_map(e, formula, variables);
    case FORMULA_TEXT:
        return make_text(e, formula, variables);
    default:
        return choose(e, formula, variables);
    }
}
