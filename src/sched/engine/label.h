/* Labels, and the selectors that match them. Every record and list here is an atom.
 *
 * The engine gives no key a meaning. A frontend expresses namespaces, taints, host ports and the
 * like as labels under private keys, which no input can spell. Their values need not be text. */
#ifndef SCHED_ENGINE_LABEL_H
#define SCHED_ENGINE_LABEL_H

#include "base/core/atom.h"

/* A key and a value. In a list of labels, a key may appear several times with different values. */
struct label {
    const char *key;
    const void *value;
};
ATOM_LAYOUT(struct label, LINKS(key, value));

/* The operator of a requirement. */
enum test {
    TEST_IN,      /* some label is in the requirement's `labels` */
    TEST_NOT_IN,  /* no label is in the requirement's `labels` */
    TEST_ANY,     /* some value of the key passes `predicate`; without one, the key exists */
    TEST_NOT_ANY, /* the opposite of TEST_ANY */
};

typedef bool value_predicate(const void *value, const void *operand);

/* A test of one key, like an entry of matchExpressions. `operand` is passed to `predicate`. */
struct requirement {
    const char *key;
    LIST(struct label) labels;
    const void *operand;
    int64_t test;
    value_predicate *predicate;
};
ATOM_LAYOUT(struct requirement, LINKS(key, labels, operand), POINTERS(predicate), NUMBERS(test));

typedef LIST(struct label) label_list;
/* A selector is an AND of requirements, so NULL matches everything. */
typedef LIST(struct requirement) selector;
/* A matcher is an OR of selectors, like nodeSelectorTerms. NULL means no constraint, and matches
 * everything. */
typedef const selector *matcher;

const struct label *label_make(struct atoms *atoms, const char *key, const void *value);
/* Returns the first value of `key`, or NULL. */
const void *labels_value(label_list labels, const char *key);

/* Makes a TEST_IN or TEST_NOT_IN requirement. `values` is a list of atoms. */
const struct requirement *require_values(struct atoms *atoms, const char *key, enum test test,
                                         const void *values);
const struct requirement *require_value(struct atoms *atoms, const char *key, const void *value);
/* Makes a TEST_ANY or TEST_NOT_ANY requirement. */
const struct requirement *require_test(struct atoms *atoms, const char *key, enum test test,
                                       value_predicate *predicate, const void *operand);
/* Returns a selector that never matches. */
selector selector_of_nothing(struct atoms *atoms);
/* Returns a matcher that has only this requirement. */
matcher matcher_of(struct atoms *atoms, const struct requirement *requirement);

/* Returns whether the requirement holds when `value` is the only value of its key. A NULL `value`
 * means that the key is absent. */
bool requirement_accepts(const struct requirement *requirement, const void *value);
bool requirement_holds(const struct requirement *requirement, label_list labels);
bool selector_matches(selector requirements, label_list labels);
bool matcher_matches(matcher alternatives, label_list labels);

#endif
