/* Nomad's operators, on the texts of nodes and on the typed attributes of devices. */
#ifndef NOMAD_OBJECTS_COMPARE_H
#define NOMAD_OBJECTS_COMPARE_H

#include "base/core/atom.h"
#include "base/core/map.h"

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

enum comparison comparison_named(const char *name);
/* Whether an ordering operator, or one of equality, holds of a difference with this sign. */
bool comparison_accepts(enum comparison comparison, int order);

/* A constraint or an affinity. An atom. */
struct nomad_constraint {
    const char *left, *right, *operator_name; /* as written */
    int64_t comparison, weight;
};
ATOM_LAYOUT(struct nomad_constraint, LINKS(left, right, operator_name),
            NUMBERS(comparison, weight));

/* Whether the side of a criterion is a `${...}` that stands for something else. */
bool side_is_target(const char *side);

/* Each side is an atom, or NULL if it is missing. */
bool constraint_holds(const struct nomad_constraint *constraint, const char *left,
                      const char *right);

/* The value of a device's attribute. An atom, where nodes hold it. */
struct reading {
    const char *text; /* NULL unless it is text */
    int64_t type;     /* enum attribute_type */
    double number;    /* in the type's base unit */
    double rest;      /* what rounding took from it: to Nomad, 1.1 GHz is more than 1100 MHz */
};
ATOM_LAYOUT(struct reading, LINKS(text), NUMBERS(type, number, rest));

enum attribute_type {
    ATTRIBUTE_MISSING,
    ATTRIBUTE_TEXT,
    ATTRIBUTE_BOOL,
    ATTRIBUTE_NUMBER,
    ATTRIBUTE_BYTES,
    ATTRIBUTE_BYTE_RATE,
    ATTRIBUTE_HERTZ,
    ATTRIBUTE_WATTS,
};

/* Of "16 GiB", "true", "7.5" or any other text, which must be an atom. */
struct reading device_attribute_parse(const char *text);
/* `unit` may be NULL. One that is not known leaves a plain number. */
struct reading device_attribute_with_unit(double number, const char *unit);
bool constraint_holds_for_attributes(const struct nomad_constraint *constraint, struct reading left,
                                     struct reading right);

#endif
