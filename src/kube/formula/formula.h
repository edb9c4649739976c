/* Formulas are the language in which a row of the table of kinds says what an operator creates.
 * docs/kinds.md describes it for users. A formula is YAML that may hold directives such as `$each`,
 * and expressions inside `$(...)`. Both are compiled to one tree, which is evaluated for an object.
 *
 *   compile.c     compiles the YAML
 *   expression.h  compiles one expression
 *   evaluate.c    evaluates the tree
 *   functions.h   the operators and the named functions
 *   tree.h        the values, which are documents, and the state of an evaluation */
#ifndef KUBE_FORMULA_FORMULA_H
#define KUBE_FORMULA_FORMULA_H

#include "base/parse/field.h"
#include "kube/formula/tree.h"

/* The comments name a formula's operands, in order. */
enum formula_type {
    FORMULA_LITERAL,
    FORMULA_VARIABLE,
    FORMULA_CALL,    /* the arguments */
    FORMULA_DEFAULT, /* a value, and the value to use if that is null */
    FORMULA_AND,
    FORMULA_OR,
    FORMULA_IF,   /* a condition, a value, and optionally another value */
    FORMULA_LET,  /* the value of a new variable, and the formula that uses it */
    FORMULA_EACH, /* a list or map, and a formula with two new variables: an item, and its key */
    FORMULA_LIST, /* the items */
    FORMULA_MAP,  /* keys and values in turn */
    FORMULA_TEXT, /* the parts to join */
};

struct formula {
    enum formula_type type;
    uint32_t line;
    struct formula *first, *next; /* its first operand, and the next operand of its parent */
    const struct doc *literal;
    const struct function *function;
    size_t distance; /* of a variable: how many variables were declared after it */
};

/* A variable and, through `outer`, those declared before it. Compiling uses only the names, and
 * evaluating uses only the values. */
struct variable {
    const char *name;
    const struct doc *value;
    const struct variable *outer;
};

/* Compiles a document, which must outlive the formula. Errors go to the reader. */
struct formula *formula_compile(struct reader *r, struct arena *arena, const struct doc *doc,
                                const struct variable *variables);
/* Returns the value, or NULL for null. `variables` must match those that it was compiled with. */
const struct doc *formula_evaluate(struct evaluation *e, const struct formula *formula,
                                   const struct variable *variables);

#endif
