/* Tests matching against its definition, with lists on both sides of SHORT_LIST. */
#include "base/util/text.h"
#include "sched/engine/label.h"
#include "support.h"

static bool is_after(const void *value, const void *operand)
{
    return strcmp(value, operand) > 0;
}

static const char *draw_text(struct atoms *atoms, uint64_t *seed, size_t kinds)
{
    return atom_format(atoms, "%u", draw(seed, kinds));
}

static bool holds_by_definition(const struct requirement *wanted, label_list labels)
{
    bool is_found = false;
    EACH (i, labels) {
        if (wanted->test == TEST_IN || wanted->test == TEST_NOT_IN)
            EACH (j, wanted->labels)
                is_found |= wanted->labels[j] == labels[i];
        else if (labels[i]->key == wanted->key)
            is_found |= !wanted->predicate || wanted->predicate(labels[i]->value, wanted->operand);
    }
    return is_found == (wanted->test == TEST_IN || wanted->test == TEST_ANY);
}

static const struct requirement *draw_requirement(struct atoms *atoms, uint64_t *seed)
{
    const char *key = draw_text(atoms, seed, 80);
    if (chance(seed, 50))
        return require_test(atoms, key, chance(seed, 50) ? TEST_ANY : TEST_NOT_ANY,
                            chance(seed, 50) ? is_after : NULL, draw_text(atoms, seed, 200));
    size_t begin = list_begin(atoms);
    for (uint32_t count = draw(seed, chance(seed, 20) ? 400 : 3); count; count--)
        list_add(atoms, draw_text(atoms, seed, 200));
    return require_values(atoms, key, chance(seed, 50) ? TEST_IN : TEST_NOT_IN,
                          list_end(atoms, begin));
}

TEST(long_selectors_match_long_lists_of_labels_as_defined)
{
    struct atoms atoms = {0};
    for (uint64_t round = 1; round <= 100; round++) {
        uint64_t seed = round;
        size_t begin = list_begin(&atoms), failing = draw(&seed, 2);
        for (uint32_t count = draw(&seed, 300); count; count--)
            list_add(&atoms, label_make(&atoms, draw_text(&atoms, &seed, 80),
                                        draw_text(&atoms, &seed, 200)));
        label_list labels = list_end(&atoms, begin);
        bool all_hold = true;
        for (uint32_t count = draw(&seed, 100); count; count--) {
            const struct requirement *wanted = draw_requirement(&atoms, &seed);
            bool holds = holds_by_definition(wanted, labels);
            if (requirement_holds(wanted, labels) != holds)
                fail_msg("seed %llu", (unsigned long long)round);
            if (holds || (failing && all_hold)) {
                list_add(&atoms, wanted);
                all_hold &= holds;
            }
        }
        if (selector_matches(list_end(&atoms, begin), labels) != all_hold)
            fail_msg("seed %llu", (unsigned long long)round);
    }
    atoms_free(&atoms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_selectors_match_long_lists_of_labels_as_defined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
