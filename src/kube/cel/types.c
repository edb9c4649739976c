/* Implements types.h. An inferred type is not carried back to where an open type came from, so the
 * checker doubts an expression that could use one in two ways. */
#include "kube/cel/types.h"

/* The types of the variables A and B, which are NULL until they are inferred. */
struct bindings {
    const struct cel_type *of[2];
};

static size_t parameter_count(enum cel_kind kind)
{
    return kind == KIND_MAP ? 2 : kind == KIND_LIST || kind == KIND_OPTIONAL;
}

static size_t count_parts(const struct cel_type *type)
{
    return type ? 1 + count_parts(type->of[0]) + count_parts(type->of[1]) : 0;
}

const struct cel_type *cel_type_new(struct cel_tree *tree, enum cel_kind kind,
                                    const struct cel_type *first, const struct cel_type *second)
{
    enum {
        MAX_PARTS = 32
    }; /* Each cel.bind() can double a type. */
    struct cel_type *type = must(arena_take(&tree->constants.arena, sizeof *type));
    *type = (struct cel_type){kind, {first, second}};
    if (count_parts(type) > MAX_PARTS) {
        cel_give_up(tree, "a type that is nested so deep");
        *type = (struct cel_type){KIND_DYN};
    }
    return type;
}

static bool is_variable(char letter)
{
    return letter == 'A' || letter == 'B';
}

static const struct cel_type *read_type(struct cel_tree *tree, const char **at,
                                        const struct bindings *bound)
{
    char letter = *(*at)++;
    if (is_variable(letter))
        return bound->of[letter - 'A'] ? bound->of[letter - 'A']
                                       : cel_type_new(tree, KIND_OPEN, NULL, NULL);
    const struct cel_type *of[2] = {0};
    for (size_t i = 0; i < parameter_count((enum cel_kind)letter); i++)
        of[i] = read_type(tree, at, bound);
    return cel_type_new(tree, (enum cel_kind)letter, of[0], of[1]);
}

const struct cel_type *cel_type_spelled(struct cel_tree *tree, const char *spelling)
{
    return read_type(tree, &spelling, &(struct bindings){0});
}

bool cel_type_is_dynamic(const struct cel_type *type)
{
    return type->kind == KIND_DYN || type->kind == KIND_ANY || type->kind == KIND_OPEN;
}

bool cel_type_contains(const struct cel_type *type, enum cel_kind kind)
{
    return type && (type->kind == kind || cel_type_contains(type->of[0], kind) ||
                    cel_type_contains(type->of[1], kind));
}

bool cel_types_are_same(const struct cel_type *a, const struct cel_type *b)
{
    return a == b || (a && b && a->kind == b->kind && cel_types_are_same(a->of[0], b->of[0]) &&
                      cel_types_are_same(a->of[1], b->of[1]));
}

static bool may_be_null(enum cel_kind kind)
{
    return cel_kind_is_added(kind) || kind == KIND_OPTIONAL || kind == KIND_DEVICE;
}

const struct cel_type *cel_type_join(struct cel_tree *tree, const struct cel_type *a,
                                     const struct cel_type *b)
{
    if (a->kind == KIND_OPEN || b->kind == KIND_OPEN)
        return a->kind == KIND_OPEN ? b : a;
    if (cel_type_is_dynamic(a) || cel_type_is_dynamic(b))
        return cel_type_is_dynamic(a) ? a : b;
    if ((a->kind == KIND_NULL && may_be_null(b->kind)) ||
        (b->kind == KIND_NULL && may_be_null(a->kind)))
        return b;
    if (a->kind != b->kind)
        return NULL;
    const struct cel_type *of[2] = {0};
    for (size_t i = 0; i < parameter_count(a->kind); i++)
        if (!(of[i] = cel_type_join(tree, a->of[i], b->of[i])))
            return NULL;
    return of[0] ? cel_type_new(tree, a->kind, of[0], of[1]) : a;
}

/* Matches a type with the parameter at `*at`, and moves past that. NULL matches any. */
static bool match(struct cel_tree *tree, const char **at, const struct cel_type *type,
                  struct bindings *bound)
{
    char letter = *(*at)++;
    if (is_variable(letter)) {
        const struct cel_type **variable = &bound->of[letter - 'A'];
        if (type)
            *variable = *variable ? cel_type_join(tree, type, *variable) : type;
        return !type || *variable;
    }
    enum cel_kind kind = (enum cel_kind)letter;
    if (type && (cel_type_is_dynamic(type) || (type->kind == KIND_NULL && may_be_null(kind))))
        type = NULL;
    if (type && type->kind != kind)
        return false;
    for (size_t i = 0; i < parameter_count(kind); i++)
        if (!match(tree, at, type ? type->of[i] : NULL, bound))
            return false;
    return true;
}

const struct cel_type *cel_type_apply(struct cel_tree *tree, const char *signature,
                                      const struct cel_node *node, struct cel_candidate *candidate)
{
    struct bindings bound = {0};
    size_t i = 0;
    for (const struct cel_node *child = node->first; child; child = child->next) {
        if (*signature == ':')
            return NULL;
        candidate->kinds[i++] = (char)(is_variable(*signature) ? 0 : *signature);
        if (!match(tree, &signature, child->type, &bound))
            return NULL;
    }
    return *signature++ == ':' ? read_type(tree, &signature, &bound) : NULL;
}
