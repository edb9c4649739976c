/* The map against an array, and atoms through a collection. */
#include "base/core/heap.h"
#include "base/core/map.h"
#include "base/util/text.h"
#include "support.h"

TEST(the_map_agrees_with_an_array)
{
    int64_t expected[300] = {0};
    struct map map = {0};
    for (uint64_t step = 1, seed = 1; step < 50000; step++) {
        uint32_t key = 1 + draw(&seed, COUNT_OF(expected) - 1);
        const struct map_slot *slot = map_find(&map, key);
        assert_int_equal(slot ? slot->number : 0, expected[key]);
        expected[key] = chance(&seed, 55) ? (int64_t)step : 0;
        if (expected[key])
            map_slot(&map, key)->number = expected[key];
        else
            map_remove(&map, key);
    }
    map_free(&map);
}

TEST(a_sweep_keeps_what_is_marked_and_what_that_links_to)
{
    struct atoms atoms = {0};
    size_t begin = list_begin(&atoms);
    for (int i = 0; i < 3000; i++) {
        const char *text = atom_format(&atoms, "%d", i);
        if (i % 3 == 0)
            list_add(&atoms, text);
    }
    LIST(char) kept = list_end(&atoms, begin);
    atom_mark(kept);
    atoms_sweep(&atoms);
    assert_int_equal(atoms.count, 1001);
    EACH (i, kept)
        assert_ptr_equal(atom_format(&atoms, "%zu", 3 * i), kept[i]);
    atoms_sweep(&atoms);
    assert_int_equal(atoms.count, 0);
    atoms_free(&atoms);
}

TEST(hashing_a_long_list_agrees_with_searching_it)
{
    struct atoms atoms = {0};
    const char *items[200] = {NULL};
    for (size_t i = 1; i < COUNT_OF(items); i++)
        items[i] = atom_format(&atoms, "%zu", i);
    for (uint64_t seed = 1, length = 0; length < 300; length++) {
        for (size_t i = 0; i < length; i++)
            list_add(&atoms, items[draw(&seed, COUNT_OF(items))]);
        LIST(char) list = list_end(&atoms, 0);
        EACH (i, list)
            list_add_once(&atoms, 0, list[i]);
        LIST(char) distinct = list_end(&atoms, 0);
        list_add_all(&atoms, list);
        assert_ptr_equal(list_end_distinct(&atoms, 0), distinct);
        for (size_t i = 0; i < length; i++)
            list_add(&atoms, list_of_one(&atoms, list[i]));
        const void *records = list_end(&atoms, 0);
        for (size_t i = 0; i < COUNT_OF(items); i++) {
            size_t first = 0;
            while (first < length && list[first] != items[i])
                first++;
            assert_int_equal(list_has(list, items[i]), first < length);
            assert_int_equal(list_find(records, items[i]), first);
        }
    }
    atoms_free(&atoms);
}

TEST(no_text_equals_a_private_name)
{
    struct atoms atoms = {0};
    const char *private = atom_private(&atoms, "taints");
    assert_ptr_equal(private, atom_private(&atoms, "taints"));
    assert_ptr_not_equal(private, atom_text(&atoms, "taints"));
    assert_ptr_not_equal(private, atom_text(&atoms, private));
    atoms_free(&atoms);
}

TEST(the_heap_agrees_with_a_scan)
{
    struct heap heap = {0};
    struct heap_entry entries[100] = {0};
    uint64_t seed = 1;
    for (uint64_t step = 0; step < 20000; step++) {
        struct heap_entry *entry = &entries[draw(&seed, COUNT_OF(entries))], *least = NULL;
        heap_remove(heap.count && chance(&seed, 10) ? heap_first(&heap) : entry);
        if (!entry->heap && chance(&seed, 70))
            assert_true(heap_add(&heap, entry, (int64_t)draw(&seed, 20) - 10, step));
        for (entry = entries; entry < entries + COUNT_OF(entries); entry++)
            if (entry->heap && (!least || entry->rank < least->rank ||
                                (entry->rank == least->rank && entry->order < least->order)))
                least = entry;
        assert_ptr_equal(heap_first(&heap), least);
    }
    vec_free(&heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_map_agrees_with_an_array),
        cmocka_unit_test(the_heap_agrees_with_a_scan),
        cmocka_unit_test(a_sweep_keeps_what_is_marked_and_what_that_links_to),
        cmocka_unit_test(hashing_a_long_list_agrees_with_searching_it),
        cmocka_unit_test(no_text_equals_a_private_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
