/* Creates labels and requirements, and matches them. Atoms are compared by address. */
#include "sched/engine/label.h"

const struct label *label_make(struct atoms *atoms, const char *key, const void *value)
{
    return ATOM(atoms, struct label, key, value);
}

const void *labels_value(label_list labels, const char *key)
{
    size_t i = list_find(labels, key);
    return i < list_count(labels) ? labels[i]->value : NULL;
}

const struct requirement *require_values(struct atoms *atoms, const char *key, enum test test,
                                         const void *values)
{
    const void *const *items = values;
    size_t begin = list_begin(atoms);
    EACH (i, items)
        list_add(atoms, label_make(atoms, key, items[i]));
    label_list labels = list_end_distinct(atoms, begin);
    return ATOM(atoms, struct requirement, .key = key, .labels = labels, .test = test);
}

const struct requirement *require_value(struct atoms *atoms, const char *key, const void *value)
{
    label_list labels = list_of_one(atoms, label_make(atoms, key, value));
    return ATOM(atoms, struct requirement, .key = key, .labels = labels, .test = TEST_IN);
}

const struct requirement *require_test(struct atoms *atoms, const char *key, enum test test,
                                       value_predicate *predicate, const void *operand)
{
    return ATOM(atoms, struct requirement, .key = key, .operand = operand, .test = test,
                .predicate = predicate);
}

selector selector_of_nothing(struct atoms *atoms)
{
    return list_of_one(atoms, require_values(atoms, atom_private(atoms, "nothing"), TEST_IN, NULL));
}

matcher matcher_of(struct atoms *atoms, const struct requirement *requirement)
{
    return list_of_one(atoms, list_of_one(atoms, requirement));
}

static bool is_negated(const struct requirement *requirement)
{
    return requirement->test == TEST_NOT_IN || requirement->test == TEST_NOT_ANY;
}

static bool lists_values(const struct requirement *requirement)
{
    return requirement->test == TEST_IN || requirement->test == TEST_NOT_IN;
}

static bool value_passes(const struct requirement *requirement, const void *value)
{
    if (!lists_values(requirement))
        return !requirement->predicate || requirement->predicate(value, requirement->operand);
    EACH (i, requirement->labels)
        if (requirement->labels[i]->value == value)
            return true;
    return false;
}

bool requirement_accepts(const struct requirement *requirement, const void *value)
{
    return (value && value_passes(requirement, value)) != is_negated(requirement);
}

/* Returns whether some label has the requirement's key and a value that passes. It takes no longer
 * than the shorter list, however many host ports or keys there are. */
static bool long_list_has_match(const struct requirement *requirement, label_list labels)
{
    if (lists_values(requirement)) {
        bool has_fewer = list_count(requirement->labels) < list_count(labels);
        label_list shorter = has_fewer ? requirement->labels : labels;
        EACH (i, shorter)
            if (list_has(has_fewer ? labels : requirement->labels, shorter[i]))
                return true;
        return false;
    }
    for (size_t i = list_find(labels, requirement->key); i < list_count(labels); i++)
        if (labels[i]->key == requirement->key && value_passes(requirement, labels[i]->value))
            return true;
    return false;
}

bool requirement_holds(const struct requirement *requirement, label_list labels)
{
    if (list_count(labels) > SHORT_LIST || list_count(requirement->labels) > SHORT_LIST)
        return long_list_has_match(requirement, labels) != is_negated(requirement);
    EACH (i, labels)
        if (labels[i]->key == requirement->key && value_passes(requirement, labels[i]->value))
            return !is_negated(requirement);
    return is_negated(requirement);
}

bool selector_matches(selector requirements, label_list labels)
{
    EACH (i, requirements)
        if (!requirement_holds(requirements[i], labels))
            return false;
    return true;
}

bool matcher_matches(matcher alternatives, label_list labels)
{
    EACH (i, alternatives)
        if (selector_matches(alternatives[i], labels))
            return true;
    return !alternatives;
}
