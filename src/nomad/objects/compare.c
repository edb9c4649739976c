/* Implements the operators as Nomad's feasibility checks do, including how they parse numbers and
 * units. */
#include "nomad/objects/compare.h"

#include "base/util/regex.h"
#include "base/util/text.h"
#include "nomad/objects/version.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>

bool operand_is_target(const char *operand)
{
    return text_begins(operand, "${");
}

/* Parses a number as Go's ParseFloat does, which treats blanks, underscores and hexadecimal
 * differently from strtod(). */
static bool parse_real(const char *text, size_t length, double *out)
{
    char plain[400], *end;
    size_t count = 0;
    if (!length || length >= sizeof plain || isspace((unsigned char)*text))
        return false;
    for (size_t i = 0; i < length; i++)
        if (text[i] != '_' || !i || !isdigit((unsigned char)text[i - 1]) ||
            !isdigit((unsigned char)text[i + 1]))
            plain[count++] = text[i];
    plain[count] = '\0';
    errno = 0;
    *out = strtod(plain, &end);
    return !*end && !(errno && isinf(*out)) && !(isnan(*out) && count != strlen("nan")) &&
           (!strpbrk(plain, "xX") || strpbrk(plain, "pP"));
}

/* Compares two values as integers if possible, then as floats, and otherwise as strings. */
static bool is_in_order(enum comparison comparison, const char *left, const char *right)
{
    long long a, b;
    double x, y;
    if (text_to_integer(left, &a) && text_to_integer(right, &b))
        return comparison_accepts(comparison, ORDER(a, b));
    if (parse_real(left, strlen(left), &x) && parse_real(right, strlen(right), &y))
        return !isunordered(x, y) && comparison_accepts(comparison, ORDER(x, y));
    return comparison_accepts(comparison, strcmp(left, right));
}

/* An item of a comma-separated list, without the surrounding spaces. */
struct item {
    const char *text;
    size_t length;
};

/* Returns the next item, and sets `*rest` to NULL after the last. */
static struct item next_item(const char **rest)
{
    struct item item = {*rest, strcspn(*rest, ",")};
    *rest = item.text[item.length] ? item.text + item.length + 1 : NULL;
    for (; item.length && isspace((unsigned char)*item.text); item.length--)
        item.text++;
    while (item.length && isspace((unsigned char)item.text[item.length - 1]))
        item.length--;
    return item;
}

static int compare_items(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    return a->length != b->length ? ORDER(a->length, b->length)
                                  : memcmp(a->text, b->text, a->length);
}

static bool has_items(const char *set, const char *wanted, bool needs_all)
{
    VEC(struct item) members = {0};
    while (set) {
        struct item member = next_item(&set);
        must_push(&members, member);
    }
    vec_sort(&members, compare_items);
    bool found = needs_all;
    while (wanted && found == needs_all) {
        struct item item = next_item(&wanted);
        found =
            members.count && bsearch(&item, members.at, members.count, sizeof item, compare_items);
    }
    vec_free(&members);
    return found;
}

bool constraint_holds(const struct nomad_constraint *constraint, const char *left,
                      const char *right)
{
    enum comparison comparison = (enum comparison)constraint->comparison;
    if (comparison == COMPARE_IS_SET || comparison == COMPARE_IS_NOT_SET)
        return (left != NULL) == (comparison == COMPARE_IS_SET);
    if (comparison == COMPARE_UNEQUAL)
        return strcmp(left ? left : "", right ? right : "") != 0;
    if (!left || !right)
        return false;
    switch (comparison) {
    case COMPARE_EQUAL:
        return left == right;
    case COMPARE_PATTERN:
        return regex_search(right, left);
    case COMPARE_HAS_ALL:
    case COMPARE_HAS_ANY:
        return has_items(left, right, comparison == COMPARE_HAS_ALL);
    case COMPARE_VERSION:
    case COMPARE_SEMVER:
        return version_meets(left, right, comparison == COMPARE_SEMVER);
    default:
        return is_in_order(comparison, left, right);
    }
}

/* The units of device attributes. A name comes before any other name that it ends with. */
static const struct unit {
    const char *name;
    enum attribute_type type;
    double size;
} units[] = {
#define BYTE_UNITS(suffix, type)                                                                   \
    {"KiB" suffix, type, 0x1p10}, {"MiB" suffix, type, 0x1p20}, {"GiB" suffix, type, 0x1p30},      \
        {"TiB" suffix, type, 0x1p40}, {"PiB" suffix, type, 0x1p50}, {"EiB" suffix, type, 0x1p60},  \
        {"kB" suffix, type, 1e3}, {"KB" suffix, type, 1e3}, {"MB" suffix, type, 1e6},              \
        {"GB" suffix, type, 1e9}, {"TB" suffix, type, 1e12}, {"PB" suffix, type, 1e15},            \
    {                                                                                              \
        "EB" suffix, type, 1e18                                                                    \
    }
    BYTE_UNITS("/s", ATTRIBUTE_BYTE_RATE),
    BYTE_UNITS("", ATTRIBUTE_BYTES),
    {"MHz", ATTRIBUTE_HERTZ, 1e6},
    {"GHz", ATTRIBUTE_HERTZ, 1e9},
    {"mW", ATTRIBUTE_WATTS, 1},
    {"kW", ATTRIBUTE_WATTS, 1e6},
    {"MW", ATTRIBUTE_WATTS, 1e9},
    {"GW", ATTRIBUTE_WATTS, 1e12},
    {"W", ATTRIBUTE_WATTS, 1e3},
};

struct device_attribute device_attribute_with_unit(double number, const char *unit)
{
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_is(unit, units[i].name))
            return (struct device_attribute){NULL, units[i].type, number * units[i].size,
                                             fma(number, units[i].size, -(number * units[i].size))};
    return (struct device_attribute){NULL, ATTRIBUTE_NUMBER, number};
}

struct device_attribute device_attribute_parse(const char *text)
{
    const char *unit = NULL;
    for (size_t i = 0; i < COUNT_OF(units) && !unit; i++)
        unit = text_ends(text, units[i].name) ? units[i].name : NULL;
    size_t length = strlen(text) - (unit ? strlen(unit) : 0);
    while (unit && length && isspace((unsigned char)text[length - 1]))
        length--;
    double number;
    if (parse_real(text, length, &number))
        return device_attribute_with_unit(number, unit);
    if (text_is_one_of(text, "t T true True TRUE f F false False FALSE"))
        return (struct device_attribute){NULL, ATTRIBUTE_BOOL,
                                         tolower((unsigned char)*text) == 't'};
    return (struct device_attribute){text, ATTRIBUTE_TEXT};
}

bool constraint_holds_for_attributes(const struct nomad_constraint *constraint,
                                     struct device_attribute left, struct device_attribute right)
{
    enum comparison comparison = (enum comparison)constraint->comparison;
    if (comparison == COMPARE_IS_SET || comparison == COMPARE_IS_NOT_SET)
        return (left.type != ATTRIBUTE_MISSING) == (comparison == COMPARE_IS_SET);
    if (left.type == ATTRIBUTE_MISSING || right.type == ATTRIBUTE_MISSING)
        return comparison == COMPARE_UNEQUAL && left.type != right.type;
    if (comparison == COMPARE_VERSION || comparison == COMPARE_SEMVER) {
        char digits[24];
        (void)snprintf(digits, sizeof digits, "%.17g", left.number);
        bool is_whole = left.type == ATTRIBUTE_NUMBER && left.number == floor(left.number);
        return constraint_holds(constraint, is_whole ? digits : left.text, right.text);
    }
    if (comparison > COMPARE_AT_LEAST)
        return constraint_holds(constraint, left.text, right.text);
    if (left.type != right.type)
        return false;
    int order = left.text                     ? strcmp(left.text, right.text)
                : left.number != right.number ? ORDER(left.number, right.number)
                                              : ORDER(left.remainder, right.remainder);
    return comparison_accepts(comparison, left.type == ATTRIBUTE_BOOL ? order != 0 : order);
}
