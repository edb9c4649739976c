/* The tree of an expression, and the passes that build it: parse, check, and bound the cost. */
#ifndef KUBE_CEL_TREE_H
#define KUBE_CEL_TREE_H

#include "kube/cel/functions.h"

/* Upstream allows 250 levels. Every pass recurses once for each. */
enum {
    CEL_MAX_DEPTH = 100
};

enum cel_node_kind {
    NODE_LITERAL,
    NODE_NAME,
    NODE_LIST,
    NODE_MAP,    /* keys and values in turn */
    NODE_SELECT, /* the operand, and the field's name as a literal */
    NODE_HAS,    /* as NODE_SELECT */
    NODE_INDEX,
    NODE_CALL, /* an operator, a function, or a method with its receiver first */
    NODE_AND,  /* two or more operands */
    NODE_OR,
    NODE_CONDITIONAL,
    NODE_UNSUPPORTED, /* `name` says what it is */
    /* The rest are macros that declare variables. Their first child is outside the scope. */
    NODE_BIND,
    NODE_OPTIONAL_MAP,
    NODE_OPTIONAL_FLAT_MAP,
    NODE_ALL,
    NODE_EXISTS,
    NODE_EXISTS_ONE,
    NODE_FILTER,
    NODE_TRANSFORM, /* map(): the range, a filter if there is one, and the new item */
};

struct cel_type {
    enum cel_kind kind;
    const struct cel_type *of[2]; /* the item's type, or the key's and the value's */
};

/* An overload that the static types allow. The kinds of the values choose among them. */
struct cel_candidate {
    const struct cel_overload *overload;
    char kinds[CEL_MAX_ARGUMENTS]; /* 0 for any */
    const struct cel_candidate *next;
};

struct cel_node {
    enum cel_node_kind kind;
    const char *at; /* its place in the text */
    const char *name;
    const char *variables[2];
    struct cel_value value; /* of a literal */
    bool optional;          /* .?field or [?key] */
    unsigned height;
    struct cel_node *first, *next; /* the first child, and the next sibling */
    size_t count;                  /* of children */

    /* The checker sets these. */
    const struct cel_type *type;
    const struct cel_candidate *candidates;
    bool constant; /* Upstream computes it once, as it builds the program. */
    size_t slot;   /* of the variable that it names or first declares. The device has slot 0. */
};

enum {
    CEL_MAX_SLOTS = 2 * CEL_MAX_DEPTH + 1
};

struct cel_tree {
    struct cel_run constants; /* Its arena holds the whole tree. */
    const char *text;
    struct cel_node *root;
    /* Compiling stops at either of these, and the tree is then not used. */
    const char *refusal, *unsupported;
    const char *doubt; /* why the API server might refuse the expression */
    bool names_multiple_allocations;
    bool reads_any_name;
    VEC(const char *) names; /* of the fields and keys that it selects */
};

static inline bool cel_stopped(const struct cel_tree *tree)
{
    return tree->refusal || tree->unsupported;
}

/* Stops compiling, because the API server refuses what is at this place in the text. */
void cel_refuse(struct cel_tree *tree, const char *at, const char *format, ...) PRINTF_LIKE(3, 4);
/* Stops compiling. `what` is the subject of "is not supported". */
void cel_give_up(struct cel_tree *tree, const char *what);
void cel_doubt(struct cel_tree *tree, const char *what);

void cel_parse(struct cel_tree *tree);
void cel_check(struct cel_tree *tree);
/* Returns a number that the API server's estimate of the cost does not exceed, or infinity. */
double cel_cost_bound(const struct cel_tree *tree);

struct cel_value cel_evaluate_tree(struct cel_run *run, const struct cel_node *root,
                                   struct cel_value device);

#endif
