/* Compiles expressions, which are written much as in Python. From the loosest binding:
 *
 *   a if condition else b      the `else` may be left out
 *   or, and, not
 *   == != < <= > >= in, not in
 *   + -
 *   * / %
 *   ??
 *   a.key   a[key]   function(a, b)   [a, b]   [a for item, key in list if condition] */
#ifndef KUBE_FORMULA_EXPRESSION_H
#define KUBE_FORMULA_EXPRESSION_H

#include "kube/formula/formula.h"

enum {
    MAX_EXPRESSION_PARTS = 1000,
    MAX_EXPRESSION_DEPTH = 50,
};

/* The state of compiling one value of a row. */
struct compiler {
    struct reader *r;
    struct arena *arena;
    const struct doc *source; /* where errors are reported */
    const char *at;           /* the text that is left */
    int parts, depth;
};

/* Returns a formula with up to three operands. Those after the last are NULL. */
struct formula *formula_make(struct compiler *c, enum formula_type type, struct formula *first,
                             struct formula *second, struct formula *third);
struct formula *formula_literal(struct compiler *c, const struct doc *value);

/* Each of these reads as much of `c->at` as it can. */
struct formula *expression_compile(struct compiler *c, const struct variable *variables);
/* Reads "item in list" or "item, key in list", and returns the list. Declares the two variables of
 * a FORMULA_EACH in `declared`; the second is the innermost. */
struct formula *expression_compile_loop(struct compiler *c, const struct variable *variables,
                                        struct variable declared[2]);
/* Reads `token`, or the end of the text if that is "". Anything else is an error. */
void expression_expect(struct compiler *c, const char *token);

#endif
