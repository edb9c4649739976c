/* The operators of constraints and affinities. */
#ifndef NOMAD_OBJECTS_OPERATOR_H
#define NOMAD_OBJECTS_OPERATOR_H

#include <stdbool.h>

enum comparison {
    COMPARE_EQUAL,
    COMPARE_UNEQUAL,
    COMPARE_LESS,
    COMPARE_AT_MOST,
    COMPARE_GREATER,
    COMPARE_AT_LEAST,
    COMPARE_PATTERN,
    COMPARE_HAS_ALL,
    COMPARE_HAS_ANY,
    COMPARE_VERSION,
    COMPARE_SEMVER,
    COMPARE_IS_SET,
    COMPARE_IS_NOT_SET,
    COMPARE_DISTINCT_HOSTS,
    COMPARE_DISTINCT_PROPERTY,
    COMPARE_UNKNOWN, /* never holds */
};

#define COMPARISON_NAMES                                                                           \
    "= == is != not < <= > >= regexp set_contains set_contains_all set_contains_any version "      \
    "semver is_set is_not_set distinct_hosts distinct_property"

/* Returns the operator with this name, or COMPARE_UNKNOWN. */
enum comparison comparison_named(const char *name);
/* Returns whether an equality or ordering operator holds for two values, where the sign of `order`
 * says how they compare, as for strcmp(). It is false for any other operator. */
bool comparison_accepts(enum comparison comparison, int order);

#endif
