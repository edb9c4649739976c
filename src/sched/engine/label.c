/* Creates labels and requirements, and matches them. Atoms are compared by address. */
#include "sched/engine/label.h"

const struct label *label_make(struct atoms *atoms, const char *key, const void *value)
{
    return ATOM(atoms, struct label, key, value);
}

const void *labels_value(label_list labels, const char *key)
{
    EACH (i, labels)
        if (labels[i]->key == key)
            return labels[i]->value;
    return NULL;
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

static bool holds_by_search(const struct requirement *requirement, label_list labels)
{
    EACH (i, labels)
        if (labels[i]->key == requirement->key && value_passes(requirement, labels[i]->value))
            return !is_negated(requirement);
    return is_negated(requirement);
}

/* `present` is the set of the labels and of their keys. */
static bool holds_by_lookup(const struct requirement *requirement, label_list labels,
                            const struct map *present)
{
    if (!map_find(present, MAP_KEY(requirement->key)))
        return is_negated(requirement);
    if (!lists_values(requirement))
        return requirement->predicate ? holds_by_search(requirement, labels)
                                      : !is_negated(requirement);
    EACH (i, requirement->labels)
        if (map_find(present, MAP_KEY(requirement->labels[i])))
            return !is_negated(requirement);
    return is_negated(requirement);
}

/* Matches a long list of labels. If the requirements are long too, as with thousands of host ports,
 * it hashes the labels, so that the time is the sum of the two lengths and not their product. */
static bool all_hold_in_long_list(const struct requirement *const *requirements, size_t count,
                                  label_list labels)
{
    size_t length = 0;
    for (size_t i = 0; i < count && length <= SHORT_LIST; i++)
        length += 1 + list_count(requirements[i]->labels);
    struct map present = {0};
    if (length > SHORT_LIST && map_reserve(&present, 2 * list_count(labels))) {
        EACH (i, labels) {
            map_slot(&present, MAP_KEY(labels[i]));
            map_slot(&present, MAP_KEY(labels[i]->key));
        }
    }
    bool holds = true;
    for (size_t i = 0; holds && i < count; i++)
        holds = present.count ? holds_by_lookup(requirements[i], labels, &present)
                              : holds_by_search(requirements[i], labels);
    map_free(&present);
    return holds;
}

bool requirement_holds(const struct requirement *requirement, label_list labels)
{
    return list_count(labels) > SHORT_LIST ? all_hold_in_long_list(&requirement, 1, labels)
                                           : holds_by_search(requirement, labels);
}

bool selector_matches(selector requirements, label_list labels)
{
    if (list_count(labels) > SHORT_LIST)
        return all_hold_in_long_list(requirements, list_count(requirements), labels);
    EACH (i, requirements)
        if (!holds_by_search(requirements[i], labels))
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
