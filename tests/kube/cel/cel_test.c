/* Tests device selectors through cel.h. peer/test_differential.py compares them with Kubernetes. */
#include "kube/cel/cel.h"
#include "support.h"

#define GPU "device.attributes['gpu.example.com']"
#define MEMORY "device.capacity['gpu.example.com'].memory"
#define TEN "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"

static const struct cel_entry entries[] = {
    {"index", CEL_ENTRY_INT, 3},
    {"healthy", CEL_ENTRY_BOOL, 1},
    {"gpu.example.com/model", CEL_ENTRY_STRING, .text = "A100 80GB"},
    {"firmware", CEL_ENTRY_VERSION, .text = "1.2.3-rc.1"},
    {"links", CEL_ENTRY_UNMODELLED},
    {"twice", CEL_ENTRY_INT, 1},
    {"gpu.example.com/twice", CEL_ENTRY_INT, 2},
    {"pci.example.com/root", CEL_ENTRY_STRING, .text = "pci0000:00"},
    {"memory", CEL_ENTRY_CAPACITY, .text = "80Gi"},
    {"cores", CEL_ENTRY_CAPACITY, .amount = 108000},
};
static const struct cel_device device = {"gpu.example.com", true, entries, COUNT_OF(entries)};

static struct cel_program *compiled(const char *expression)
{
    stow_error err;
    struct cel_program *program = cel_compile(expression, &err);
    if (!program)
        fail_msg("%s: %s", expression, err.message);
    return program;
}

static void expect_outcome(const char *expression, enum cel_outcome outcome, const char *message)
{
    struct cel_program *program = compiled(expression);
    for (int use = 0; use < 2; use++) {
        struct cel_result result = cel_evaluate(program, &device);
        if (result.outcome != outcome || (message && !strstr(result.message, message)))
            fail_msg("%s: outcome %d, %s", expression, result.outcome,
                     result.message ? result.message : "no message");
    }
    cel_free(program);
}

TEST(true_selectors_match_and_their_negations_do_not)
{
    static const char *const expressions[] = {
        "device.driver == \"gpu.example.com\" && device.allowMultipleAllocations",
        GPU ".healthy",
        GPU "['index'] in [1, 3] && " GPU ".index == 3.0 && " GPU ".index != '3'",
        "device.attributes['pci.example.com'].root.startsWith('pci')",
        "size(device.attributes['none']) == 0 && !('none' in device.attributes)",
        "has(" GPU ".links) && !has(" GPU ".root) && 'model' in " GPU,
        GPU ".none || true",
        "!(" GPU ".model > 1 && false)",
        "!(" GPU ".none in [])",
        GPU ".firmware != '1.2.3-rc.1'",
        GPU ".?none.orValue(7) == 7 && " GPU "[?'index'].optMap(i, i + 1).value() == 4",
        "cel.bind(g, " GPU ", cel.bind(device, g.index, device == 3))",
        GPU ".model.lowerAscii().matches(r'^a\\d+\\s') && " GPU ".model.split(' ')[1] == '80GB'",
        "size('\\u00e9\\101') == 2 && ' a '.trim().replace('a', 'bb').substring(1) == 'b'",
        "[0, 1].exists(n, 1 / n == 1) && ![0, 1].all(n, 1 / n == 0)",
        "[1, 2, 3].filter(n, n > 1).map(n, n * n).sum() == 13",
        "sets.equivalent(device.attributes.map(d, size(d)), [15])",
        "-9223372036854775808 < 0u && -7 % 2 == -1 && int('+7') == int(7.9) // comment",
        MEMORY " == quantity('81920Mi') && " MEMORY ".isGreaterThan(quantity('80G'))",
        "device.capacity['gpu.example.com'].cores.sub(8).asInteger() == 100",
        "!quantity('1000m').isInteger() && quantity('0.1n') == quantity('1n')",
        GPU ".firmware.isLessThan(semver('v1.02.3', true)) && " GPU ".firmware.minor() == 2",
        "semver('1.0.0-2').compareTo(semver('1.0.0-10')) == -1 && !isSemver('1.2')",
        GPU ".model.find('[0-9]+') == '100' && 'a1b22'.findAll('[0-9]*') == ['', '1', '22']",
        "cidr('10.0.0.0/9').containsIP('10.127.0.1') && string(ip('0:0::A')) == '::a'",
        "type(" GPU ".model) == string",
        "true || url('/a') == url('/b')",
    };
    for (size_t i = 0; i < COUNT_OF(expressions); i++) {
        struct text negation = {0};
        text_add(&negation, "!(%s\n)", expressions[i]);
        expect_outcome(expressions[i], CEL_TRUE, NULL);
        expect_outcome(text_view(&negation), CEL_FALSE, NULL);
        vec_free(&negation);
    }
}

struct row {
    const char *expression, *message;
};

TEST(errors_have_upstreams_messages)
{
    static const struct row rows[] = {
        {GPU ".none == 1", "no such key: none"},
        {"device.attributes['none'].a && " GPU ".b", "no such key: a"},
        {GPU ".model > 1", "no such overload"},
        {GPU ".firmware == '1.2.3'", "no such overload"},
        {GPU ".index", "could not be converted to bool"},
        {GPU ".index * 9223372036854775807 > 0", "integer overflow"},
        {"-9223372036854775808 % -1 == 0", "integer overflow"},
        {"18446744073709551615u * 18446744073709551615u > 0u", "unsigned integer overflow"},
        {"[0, 1].exists_one(n, 1 / n == 1)", "division by zero"},
        {"[1][1] == 1", "index out of bounds: 1"},
        {"semver('1.2').major() == 1", "No Major.Minor.Patch elements found"},
        {"quantity('1.5Gi').asInteger() > 0", "cannot convert value to integer"},
    };
    EACH_OF (const struct row, row, rows, COUNT_OF(rows))
        expect_outcome(row->expression, CEL_ERROR, row->message);
}

TEST(what_is_not_supported_is_never_absorbed)
{
    static const struct row rows[] = {
        {"url('/a').getHost() == '' || true", "the method getHost"},
        {"b'a' == b'a' && false", "a bytes literal"},
        {GPU ".links == 1 || true", "an attribute of this type"},
        {"dyn(9007199254740993) in [9007199254740992.0]", "a list of constants"},
        {"dyn(1) < null", "null as an argument"},
        {"'a'.matches(r'\\pL{999}\\pL{999}')", "regular expressions of this size"},
        {"'a'.matches(r'\\pL{999}' + r'\\pL{999}')", "the cost limit"},
        {GPU ".twice == 1", "with and without its domain"},
        {GPU ".map(k, k)[0] == 'index'", "the order of a map's keys"},
        {TEN ".all(a, " TEN ".all(b, " TEN ".all(c, " TEN ".all(d, " TEN
             ".all(e, true))))) || true",
         "the cost limit"},
    };
    EACH_OF (const struct row, row, rows, COUNT_OF(rows))
        expect_outcome(row->expression, CEL_UNSUPPORTED, row->message);
}

TEST(refusals_name_the_place_and_the_cause)
{
    static const struct row rows[] = {
        {"", "1:1: expected a value"},
        {"device.", "1:8: expected a field's name"},
        {"true &&\n 'é' = 1", "2:6: unexpected character"},
        {"'a", "1:1: the string has no closing quote"},
        {"9223372036854775808 > 0", "1:1: the number is too large"},
        {"device.name == 'a'", "1:8: a device has no field \"name\""},
        {"node == 'a'", "1:1: \"node\" is not declared"},
        {"device.driver == 1", "1:15: \"==\" does not apply to (string, int)"},
        {"device.driver", "1:1: the result must be a bool, not string"},
        {"1 in [1, 'a']", "1:10: the items of a literal must all have the same type"},
        {"string(null) == ''", "1:1: no such overload"},
        {"int('a') == 1", "1:1: type conversion error from 'string' to 'int'"},
        {"device.driver.matches('(')", "1:23: invalid regular expression: missing ): ("},
    };
    EACH_OF (const struct row, row, rows, COUNT_OF(rows)) {
        stow_error err;
        assert_null(cel_compile(row->expression, &err));
        assert_string_equal(err.message, row->message);
    }
}

static void expect_repeated(const char *before, const char *middle, const char *after, int count,
                            enum cel_outcome outcome)
{
    struct text text = {0};
    for (int i = 0; i < 2 * count + 1; i++)
        text_add(&text, "%s", i < count ? before : i == count ? middle : after);
    expect_outcome(text_view(&text), outcome, NULL);
    vec_free(&text);
}

TEST(size_depth_and_memory_are_limited)
{
    expect_repeated("(", "true", ")", 90, CEL_TRUE);
    expect_repeated("(", "true", ")", 5000, CEL_UNSUPPORTED);
    expect_repeated("", "0 < 1", "+1", 5000, CEL_UNSUPPORTED);
    expect_repeated("false||", "true", "", 1400, CEL_TRUE);
    expect_repeated("cel.bind(device, {device: device}, ", "true", ")", 90, CEL_UNSUPPORTED);
    expect_repeated(" ", "true", "", 10236, CEL_TRUE);

    struct text text = {0};
    text_add(&text, "%10241s", "true");
    stow_error err;
    assert_null(cel_compile(text_view(&text), &err));
    assert_string_equal(err.message, "1:1: the expression has 10241 bytes, and the limit is 10240");
    vec_free(&text);
}

TEST(values_that_double_in_size_reach_the_cost_limit)
{
    static const struct row rows[] = {{"'a'", "x + x"}, {"[1]", "x + x"}, {"1", "dyn([x, x])"}};
    EACH_OF (const struct row, row, rows, COUNT_OF(rows)) {
        struct text text = {0};
        text_add(&text, "cel.bind(x, %s, ", row->expression);
        for (int i = 0; i < 60; i++)
            text_add(&text, "cel.bind(x, %s, ", row->message);
        text_add(&text, "x == x");
        for (int i = 0; i <= 60; i++)
            text_add(&text, ")");
        expect_outcome(text_view(&text), CEL_UNSUPPORTED, "the cost limit");
        vec_free(&text);
    }
}

TEST(a_program_says_what_it_needs_and_reads)
{
    static const struct {
        const char *expression;
        bool maybe_refused, needs_gate, reads_model;
    } rows[] = {
        {GPU ".index == 1 && has(" GPU ".model) && size(" GPU ") > 1", false, false, false},
        {"cel.bind(g, " GPU ", g['model'].contains('A'))", false, false, true},
        {GPU ".exists(k, " GPU "[k] == 1)", false, false, true},
        {GPU ".exists(k, v, v == 1)", false, false, true},
        {GPU " == device.attributes['other']", false, false, true},
        {"device.allowMultipleAllocations", false, true, false},
        {GPU ".?uuid.orValue('').contains('A')", true, false, false},
        {"string(dyn(device.driver)) == 'a'", true, false, false},
        {"string(" GPU ".index).replace('1', '22').matches('2')", false, false, false},
        {"isURL('/a')", true, false, false},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct cel_program *program = compiled(rows[i].expression);
        if ((cel_why_maybe_refused(program) != NULL) != rows[i].maybe_refused ||
            cel_needs_consumable_capacity(program) != rows[i].needs_gate ||
            cel_may_read(program, "gpu.example.com/model") != rows[i].reads_model)
            fail_msg("%s", rows[i].expression);
        cel_free(program);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(true_selectors_match_and_their_negations_do_not),
        cmocka_unit_test(errors_have_upstreams_messages),
        cmocka_unit_test(what_is_not_supported_is_never_absorbed),
        cmocka_unit_test(refusals_name_the_place_and_the_cause),
        cmocka_unit_test(size_depth_and_memory_are_limited),
        cmocka_unit_test(values_that_double_in_size_reach_the_cost_limit),
        cmocka_unit_test(a_program_says_what_it_needs_and_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
