/* Tests the parsing and formatting of Kubernetes quantities and timestamps. */
#include "base/util/timestamp.h"
#include "kube/objects/field.h"
#include "support.h"

TEST(quantities_parse_exactly)
{
    static const struct {
        const char *name, *text;
        stow_status want;
        int64_t units, thousandths;
    } cases[] = {
        {"fraction of a core", "0.25", STOW_OK, 0, 250},
        {"no digit before the point", ".5", STOW_OK, 0, 500},
        {"no digit after it", "5.", STOW_OK, 5, 0},
        {"rounds up", "100u", STOW_OK, 0, 1},
        {"rounds up from far below", "1e-900", STOW_OK, 0, 1},
        {"binary fraction", "1.1Gi", STOW_OK, 1181116006, 400},
        {"binary fraction that rounds", "0.0000001Ki", STOW_OK, 0, 1},
        {"as the server stores it", "1181116006400m", STOW_OK, 1181116006, 400},
        {"exa", "1E", STOW_OK, 1000000000000000000, 0},
        {"exponent", "1E3", STOW_OK, 1000, 0},
        {"signed exponent", "+12e+1", STOW_OK, 120, 0},
        {"outer blanks", " 1k ", STOW_OK, 1000, 0},
        {"negative zero", "-0", STOW_OK, 0, 0},
        {"zero with a huge exponent", "0e999999999999999999999", STOW_OK, 0, 0},
        {"the largest", "9223372036854775807", STOW_OK, INT64_MAX, 0},
        {"capped", "8Ei", STOW_OK, INT64_MAX, 0},
        {"one too many", "9223372036854775808", STOW_ERANGE},
        {"binary overflow", "9Ei", STOW_ERANGE},
        {"huge exponent", "1e400", STOW_ERANGE},
        {"negative", "-1", STOW_ERANGE},
        {"unit spelled out", "2 cores", STOW_EINVAL},
        {"capital kilo", "1K", STOW_EINVAL},
        {"small kibi", "1ki", STOW_EINVAL},
        {"bytes", "1GB", STOW_EINVAL},
        {"inner blank", "1 Gi", STOW_EINVAL},
        {"decimal comma", "1,5", STOW_EINVAL},
        {"two points", "1.2.3", STOW_EINVAL},
        {"bare suffix", "Mi", STOW_EINVAL},
        {"bare exponent", "1e", STOW_EINVAL},
        {"empty", "", STOW_EINVAL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        millis value = 0;
        stow_status status = quantity_parse(cases[i].text, &value);
        if (status != cases[i].want ||
            (status == STOW_OK && value != (millis)cases[i].units * 1000 + cases[i].thousandths))
            fail_msg("%s", cases[i].name);
    }
}

TEST(amounts_print_in_the_users_units)
{
    static const struct {
        const char *resource;
        int64_t amount;
        const char *text;
    } cases[] = {
        {"cpu", 250, "250m"},
        {"cpu", 2500, "2.5"},
        {"cpu", 0, "0"},
        {"memory", 3 << 29, "1.5Gi"},
        {"memory", 1023, "1023"},
        {"hugepages-2Mi", 4 << 20, "4Mi"},
        {"nvidia.com/gpu", 2048, "2048"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct amount_text text = amount_format(cases[i].resource, cases[i].amount);
        assert_string_equal(text.text, cases[i].text);
    }
}

TEST(times_parse)
{
    static const struct {
        const char *text;
        int64_t seconds; /* -1 means that the text is malformed */
    } cases[] = {
        {"1970-01-01T00:00:00Z", 0},
        {"2024-02-29T12:30:15Z", 1709209815},
        {"2024-02-29T14:30:15.123456+02:00", 1709209815},
        {"2024-02-29 07:00:15-05:30", 1709209815},
        {"2024-02-29", -1},
        {"2024-13-01T00:00:00Z", -1},
        {"2024-02-29T12:30:15", -1},
        {"2024-02-29T12:30:15Z!", -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t seconds;
        if ((time_parse(cases[i].text, &seconds) ? seconds : -1) != cases[i].seconds)
            fail_msg("%s", cases[i].text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_parse_exactly),
        cmocka_unit_test(amounts_print_in_the_users_units),
        cmocka_unit_test(times_parse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
