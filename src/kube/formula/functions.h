/* The operators and the named functions of expressions. To add a function, write it in
 * functions.c, add it to the table there, and list it in docs/kinds.md. */
#ifndef KUBE_FORMULA_FUNCTIONS_H
#define KUBE_FORMULA_FUNCTIONS_H

#include "kube/formula/tree.h"

enum {
    MAX_ARGUMENTS = 16,
};

/* One call of a function. An argument is NULL if it is null or was not given. */
struct call {
    struct evaluation *e;
    const char *name;
    const struct doc *arguments[MAX_ARGUMENTS];
    size_t count;
};

struct function {
    const char *name;    /* or the operator's symbol */
    size_t fewest, most; /* arguments */
    const struct doc *(*run)(const struct call *call);
};

/* Returns NULL if there is no such function. */
const struct function *function_find(const char *name);
/* Appends the names of all the functions, each followed by a space. */
void function_add_names(struct text *names);

#endif
