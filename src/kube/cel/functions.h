/* The operators and functions, as tables of overloads that the checker and the evaluator share. To
 * support a function, add all of its overloads, and use it in tests/kube/cel/generator.py. */
#ifndef KUBE_CEL_FUNCTIONS_H
#define KUBE_CEL_FUNCTIONS_H

#include "kube/cel/value.h"

enum {
    CEL_MAX_ARGUMENTS = 4
};

/* No argument is an error, and each has the kind that the signature names. */
struct cel_call {
    struct cel_run *run;
    const struct cel_value *args; /* A method's receiver is the first. */
    size_t count;
    int variant;
};

/* What bounds the cost that the API server estimates for a call. */
enum cel_cost {
    COST_FIXED,
    COST_SMALLER, /* the smaller of two arguments' sizes */
    COST_FIRST,   /* the first argument's size */
    COST_LAST,    /* the last argument's size */
    COST_SUM,
    COST_PRODUCT,
    COST_ITEMS, /* the first argument's size, times that of its items */
};

enum cel_trait {
    TRAIT_ANY_ORDER = 1,    /* The order of a list that it is given does not matter. */
    TRAIT_CONVERSION = 2,   /* The API server evaluates it if its argument is constant. */
    TRAIT_NO_LARGER = 4,    /* The server knows that the result is no larger than the arguments. */
    TRAIT_ONLY_KEYS = 8,    /* It does not read the values of a map that is its last argument. */
    TRAIT_ALTERNATIVE = 16, /* Its last argument is evaluated only if the first is empty. */
};

struct cel_overload {
    const char *name; /* A method's begins with a dot. NULL ends a table. */
    /* The parameters' types, a colon and the result's. A type is a letter of enum cel_kind, and
     * then its own parameters, or else the variable A or B: "{ABA:?B". */
    const char *signature;
    struct cel_value (*apply)(const struct cel_call *call);
    int variant; /* tells apart the overloads that share `apply` */
    enum cel_cost cost;
    unsigned traits;
};

extern const struct cel_overload cel_operators[], cel_conversions[], cel_string_functions[],
    cel_list_functions[], cel_optional_functions[], cel_quantity_functions[],
    cel_semver_functions[], cel_address_functions[];

/* The variants of isLessThan(), compareTo() and isGreaterThan() are -1, 0 and 1. */
static inline struct cel_value cel_comparison_result(const struct cel_call *call, int order)
{
    return call->variant ? cel_bool(order == call->variant) : cel_number(KIND_INT, order);
}

/* These return a value or an error. */
struct cel_value cel_quantity_parse(struct cel_run *run, const char *text);
struct cel_value cel_semver_parse(const char *text);
struct cel_value cel_arithmetic(int symbol, struct cel_value a, struct cel_value b);

/* Returns why a regular expression is not valid or not supported, or NULL. */
const char *cel_check_pattern(struct cel_run *run, const char *pattern);
int cel_semver_order(struct cel_run *run, struct cel_value a, struct cel_value b);

#endif
