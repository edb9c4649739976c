/* Tests that patterns are accepted and matched as Go's regexp package does it. */
#include "base/core/error.h"
#include "base/util/regex.h"
#include "support.h"

#include <stdio.h>

TEST(patterns_match_as_in_go)
{
    static const struct {
        const char *pattern, *text;
        bool matches;
    } cases[] = {
        {"b+", "abbc", true},
        {"^b", "abc", false},
        {"a$", "a\n", false},
        {"(?i)RACK", "rack-1", true},
        {"^.$", "\xc3\xa9", true},
        {"^(?P<zone>[a-c])$", "b", true},
        {"^(?<zone>[a-c])$", "b", true},
        {"(?<n>x)[(?<n>]", "xP", false},
        {"(?<n>a)|\\Q(?<n>\\E", "(?<n>", true},
        {"\\\\C", "\\C", true},
        {"^\\pL{1,500}$", "abc", true},
        {"^(a+)+$", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(regex_check(cases[i].pattern));
        assert_int_equal(regex_search(cases[i].pattern, cases[i].text), cases[i].matches);
    }
}

TEST(what_go_refuses_is_invalid_and_matches_nothing)
{
    static const char *const patterns[] = {"(?=a)", "(?<=a)",  "(a)\\1", "a++",
                                           "(a",    "a{1001}", "a\\C",   "(?P<\xc3\xa9>a)"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        assert_non_null(regex_check(patterns[i]));
        assert_false(regex_search(patterns[i], "aa"));
    }
}

TEST(more_patterns_than_the_cache_holds_still_match)
{
    for (int i = 0; i < 2500; i++) {
        char pattern[16], text[16];
        (void)snprintf(pattern, sizeof pattern, "^%d$", i % 1200);
        (void)snprintf(text, sizeof text, "%d", i);
        assert_int_equal(regex_search(pattern, text), i < 1200);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_as_in_go),
        cmocka_unit_test(what_go_refuses_is_invalid_and_matches_nothing),
        cmocka_unit_test(more_patterns_than_the_cache_holds_still_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
