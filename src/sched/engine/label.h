/* Labels, and the selectors that read them. Everything here is an atom.
 *
 * The engine gives no key a meaning. A dialect expresses namespaces, taints, ports in use and the
 * like as labels under private keys, whose values need not be text. */
#ifndef SCHED_ENGINE_LABEL_H
#define SCHED_ENGINE_LABEL_H

#include "base/core/atom.h"

/* In a list of labels a key may appear several times, each with another value. */
struct label {
    const char *key;
    const void *value;
};
ATOM_LAYOUT(struct label, LINKS(key, value));

enum test {
    TEST_IN,      /* has one of `labels` */
    TEST_NOT_IN,  /* has none of `labels` */
    TEST_ANY,     /* some value of the key passes `predicate`; with none, the key exists */
    TEST_NOT_ANY, /* no value does */
};

typedef bool value_predicate(const void *value, const void *operand);

struct requirement {
    const char *key;
    LIST(struct label) labels;
    const void *operand;
    int64_t test;
    value_predicate *predicate;
};
ATOM_LAYOUT(struct requirement, LINKS(key, labels, operand), POINTERS(predicate), NUMBERS(test));

typedef LIST(struct label) label_list;
/* Every requirement must hold, so NULL matches everything. */
typedef LIST(struct requirement) selector;
/* One of the selectors must match. NULL, which is no constraint, matches everything. */
typedef const selector *matcher;

const struct label *label_make(struct atoms *atoms, const char *key, const void *value);
/* The key's first value, or NULL. */
const void *labels_value(label_list labels, const char *key);

/* `values` is a list of atoms; `test` is TEST_IN or TEST_NOT_IN. */
const struct requirement *require_values(struct atoms *atoms, const char *key, enum test test,
                                         const void *values);
const struct requirement *require_value(struct atoms *atoms, const char *key, const void *value);
/* `test` is TEST_ANY or TEST_NOT_ANY. */
const struct requirement *require_test(struct atoms *atoms, const char *key, enum test test,
                                       value_predicate *predicate, const void *operand);
selector selector_of_nothing(struct atoms *atoms);
matcher matcher_of(struct atoms *atoms, const struct requirement *requirement);

/* Whether a holder of just this value of the key, or of none if NULL, meets the requirement. */
bool requirement_accepts(const struct requirement *requirement, const void *value);
bool requirement_holds(const struct requirement *requirement, label_list labels);
bool selector_matches(selector requirements, label_list labels);
bool matcher_matches(matcher alternatives, label_list labels);

#endif
