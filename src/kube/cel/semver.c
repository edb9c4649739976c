/* Kubernetes' library for semantic versions, which rests on blang/semver. A version's value is its
 * text, which has been checked. */
#include "kube/cel/functions.h"

#define DIGITS "0123456789"
#define WORD_CHARACTERS DIGITS "-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Returns whether these digits have no leading zero, and fit a uint64. */
static bool is_plain_number(const char *at, size_t length)
{
    return length && (length == 1 || *at != '0') &&
           (length < 20 || (length == 20 && memcmp(at, "18446744073709551615", 20) <= 0));
}

/* Skips a sign and the words after it, which have dots between them. Returns NULL at a bad one. */
static const char *skip_words(const char *at, bool numbers_are_plain)
{
    do {
        size_t length = strspn(++at, WORD_CHARACTERS);
        if (!length ||
            (numbers_are_plain && strspn(at, DIGITS) == length && !is_plain_number(at, length)))
            return NULL;
        at += length;
    } while (*at == '.');
    return at;
}

struct cel_value cel_semver_parse(const char *text)
{
    const char *at = text, *dot = strchr(text, '.');
    if (!*text)
        return cel_error("Version string empty");
    if (!dot || !strchr(dot + 1, '.'))
        return cel_error("No Major.Minor.Patch elements found");
    for (int part = 0; part < 3 && at; part++) {
        size_t length = strspn(at, DIGITS);
        bool valid = is_plain_number(at, length) && (part == 2 || at[length] == '.');
        at = valid ? at + length + (part < 2) : NULL;
    }
    if (at && *at == '-')
        at = skip_words(at, true);
    if (at && *at == '+')
        at = skip_words(at, false);
    return at && !*at ? cel_text(KIND_SEMVER, text) : cel_error("invalid semantic version");
}

/* Compares two numbers or words, and moves past them. */
static int order_parts(const char **a, const char **b, const char *characters)
{
    size_t a_length = strspn(*a, characters), b_length = strspn(*b, characters);
    bool a_numeric = strspn(*a, DIGITS) == a_length, b_numeric = strspn(*b, DIGITS) == b_length;
    int order = memcmp(*a, *b, a_length < b_length ? a_length : b_length);
    *a += a_length;
    *b += b_length;
    if (a_numeric != b_numeric)
        return a_numeric ? -1 : 1;
    return !order || (a_numeric && a_length != b_length) ? ORDER(a_length, b_length)
                                                         : ORDER(order, 0);
}

int cel_semver_order(struct cel_run *run, struct cel_value a, struct cel_value b)
{
    const char *x = a.text, *y = b.text;
    cel_charge(run, (double)(a.length + b.length) / 10);
    int order = order_parts(&x, &y, DIGITS);
    for (int part = 1; part < 3 && !order; part++) {
        x++, y++;
        order = order_parts(&x, &y, DIGITS);
    }
    if (order || *x != '-' || *y != '-') /* A release is later than its pre-releases. */
        return order ? order : ORDER(*y == '-', *x == '-');
    do {
        x++, y++;
        order = order_parts(&x, &y, WORD_CHARACTERS);
    } while (!order && *x == '.' && *y == '.');
    return order ? order : ORDER(*x == '.', *y == '.');
}

/* Drops a "v" and leading zeros, and adds missing numbers, as normalizeAndParse does. */
static struct cel_value parse_loosely(struct cel_run *run, const char *text)
{
    const char *at = text + (*text == 'v'), *parts[] = {"0", "0", "0"};
    for (size_t i = 0; i < 3 && at; i++) {
        size_t length = i < 2 ? strcspn(at, ".") : strlen(at), zeros = strspn(at, "0");
        const char *part = must_copy(&run->arena, at, length);
        if (length > 1)
            part = arena_format(&run->arena, "%s%s", strspn(part + zeros, DIGITS) ? "" : "0",
                                part + zeros);
        at = at[length] ? at + length + 1 : NULL;
        if (!at && i < 2 && strpbrk(part, "+-"))
            return cel_error("short version cannot contain PreRelease/Build meta data");
        parts[i] = part;
    }
    return cel_semver_parse(arena_format(&run->arena, "%s.%s.%s", parts[0], parts[1], parts[2]));
}

static struct cel_value semver(const struct cel_call *call)
{
    const char *text = call->args[0].text;
    return call->count == 2 && call->args[1].number ? parse_loosely(call->run, text)
                                                    : cel_semver_parse(text);
}

static struct cel_value is_semver(const struct cel_call *call)
{
    return cel_bool(semver(call).kind == KIND_SEMVER);
}

static struct cel_value compare(const struct cel_call *call)
{
    return cel_comparison_result(call, cel_semver_order(call->run, call->args[0], call->args[1]));
}

/* The variant is the number's position. */
static struct cel_value number(const struct cel_call *call)
{
    const char *at = call->args[0].text;
    for (int i = 0; i < call->variant; i++)
        at += strspn(at, DIGITS) + 1;
    return cel_number(KIND_INT, (int64_t)strtoull(at, NULL, 10));
}

const struct cel_overload cel_semver_functions[] = {
    {"semver", "s:v", semver, 0, COST_FIRST},
    {"semver", "sb:v", semver, 0, COST_FIRST},
    {"isSemver", "s:b", is_semver, 0, COST_FIRST},
    {"isSemver", "sb:b", is_semver, 0, COST_FIRST},
    {".isLessThan", "vv:b", compare, -1},
    {".compareTo", "vv:i", compare, 0},
    {".isGreaterThan", "vv:b", compare, 1},
    {".major", "v:i", number, 0},
    {".minor", "v:i", number, 1},
    {".patch", "v:i", number, 2},
    {0},
};
