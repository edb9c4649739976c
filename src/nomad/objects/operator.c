/* Looks operators up by name, and evaluates those that only compare. */
#include "nomad/objects/operator.h"

#include "base/util/text.h"

enum comparison comparison_named(const char *name)
{
    static const char *const names[COMPARE_UNKNOWN] = {"= == is",
                                                       "!= not",
                                                       "<",
                                                       "<=",
                                                       ">",
                                                       ">=",
                                                       "regexp",
                                                       "set_contains set_contains_all",
                                                       "set_contains_any",
                                                       "version",
                                                       "semver",
                                                       "is_set",
                                                       "is_not_set",
                                                       "distinct_hosts",
                                                       "distinct_property"};
    enum comparison comparison = 0;
    while (comparison < COMPARE_UNKNOWN && !text_is_one_of(name, names[comparison]))
        comparison++;
    return comparison;
}

bool comparison_accepts(enum comparison comparison, int order)
{
    switch (comparison) {
    case COMPARE_EQUAL:
        return order == 0;
    case COMPARE_UNEQUAL:
        return order != 0;
    case COMPARE_LESS:
        return order < 0;
    case COMPARE_AT_MOST:
        return order <= 0;
    case COMPARE_GREATER:
        return order > 0;
    case COMPARE_AT_LEAST:
        return order >= 0;
    default:
        return false;
    }
}
