/* Evaluates Nomad's constraints and affinities, on the strings of nodes and on the typed attributes
 * of devices. */
#ifndef NOMAD_OBJECTS_COMPARE_H
#define NOMAD_OBJECTS_COMPARE_H

#include "base/core/atom.h"
#include "base/core/map.h"
#include "nomad/objects/operator.h"

/* A constraint, or an affinity, which is a constraint with a weight. It is an atom. */
struct nomad_constraint {
    const char *left, *right, *operator_name; /* LTarget, RTarget and Operand */
    int64_t comparison, weight;
};
ATOM_LAYOUT(struct nomad_constraint, LINKS(left, right, operator_name),
            NUMBERS(comparison, weight));

/* Returns whether an operand is a target: a `${...}` that names a property of a node or device. */
bool operand_is_target(const char *operand);

/* Returns whether the constraint holds for these values of its operands. Each value is an atom, or
 * NULL if the node lacks it. */
bool constraint_holds(const struct nomad_constraint *constraint, const char *left,
                      const char *right);

/* The value of a device's attribute. Those of a node's devices are atoms. */
struct device_attribute {
    const char *text; /* NULL unless the type is ATTRIBUTE_TEXT */
    int64_t type;     /* enum attribute_type */
    double number;    /* in the type's base unit */
    double remainder; /* the rounding error of `number`: to Nomad, 1.1 GHz exceeds 1100 MHz */
};
ATOM_LAYOUT(struct device_attribute, LINKS(text), NUMBERS(type, number, remainder));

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

/* Parses a value such as "16 GiB", "true" or "7.5". Anything else is text. `text` must be an
 * atom. */
struct device_attribute device_attribute_parse(const char *text);
/* Returns a number with its unit. A NULL or unknown unit gives a plain number. */
struct device_attribute device_attribute_with_unit(double number, const char *unit);
bool constraint_holds_for_attributes(const struct nomad_constraint *constraint,
                                     struct device_attribute left, struct device_attribute right);

#endif
