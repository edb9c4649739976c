/* The functions that convert a value to another type, and type(). */
#include "kube/cel/functions.h"

#include <math.h>

static struct cel_value cannot_convert(const struct cel_call *call)
{
    return cel_error(arena_format(&call->run->arena, "type conversion error from 'string' to '%s'",
                                  cel_kind_name((enum cel_kind)call->variant)));
}

static struct cel_value same(const struct cel_call *call)
{
    return call->args[0];
}

static struct cel_value number_to_integer(const struct cel_call *call)
{
    struct cel_value from = call->args[0];
    bool is_signed = call->variant == KIND_INT, fits;
    if (from.kind != KIND_DOUBLE)
        fits = is_signed ? from.number <= INT64_MAX : from.number >= 0;
    else if (is_signed)
        fits = from.real > -0x1p63 && from.real < 0x1p63;
    else
        fits = from.real >= 0 && from.real < 0x1p64;
    if (!fits)
        return cel_error(is_signed ? "integer overflow" : "unsigned integer overflow");
    return cel_number((enum cel_kind)call->variant,
                      from.kind == KIND_DOUBLE ? (cel_integer)from.real : from.number);
}

static struct cel_value string_to_integer(const struct cel_call *call)
{
    const char *at = call->args[0].text;
    bool is_signed = call->variant == KIND_INT, negative = is_signed && *at == '-';
    at += negative || (is_signed && *at == '+');
    cel_integer number = 0, most = is_signed ? (cel_integer)INT64_MAX + negative : UINT64_MAX;
    do {
        if (*at < '0' || *at > '9' || (number = number * 10 + (*at - '0')) > most)
            return cannot_convert(call);
    } while (*++at);
    return cel_number((enum cel_kind)call->variant, negative ? -number : number);
}

static struct cel_value integer_to_double(const struct cel_call *call)
{
    return cel_double((double)call->args[0].number);
}

static struct cel_value string_to_double(const struct cel_call *call)
{
    const char *text = call->args[0].text, *digits = text + strspn(text, "+-");
    if ((*digits && strchr("iInN", *digits)) || (*digits == '0' && strpbrk(digits, "xX")) ||
        strchr(text, '_'))
        return cel_unsupported(call->run, "double() of text that is not a decimal number");
    char *end;
    double real = strtod(text, &end);
    if (end == text || *end || text[strspn(text, "0123456789+-.eE")] || isinf(real))
        return cannot_convert(call);
    return cel_double(real);
}

static struct cel_value string_to_bool(const struct cel_call *call)
{
    static const char *const spellings[] = {"0", "f", "F", "false", "False", "FALSE",
                                            "1", "t", "T", "true",  "True",  "TRUE"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (text_is(call->args[0].text, spellings[i]))
            return cel_bool(i >= COUNT_OF(spellings) / 2);
    return cannot_convert(call);
}

static struct cel_value to_string(const struct cel_call *call)
{
    struct cel_value from = call->args[0];
    if (from.kind == KIND_DOUBLE)
        return cel_unsupported(call->run, "string() of a double");
    if (from.kind == KIND_BOOL)
        return cel_text(KIND_STRING, from.number ? "true" : "false");
    bool negative = from.number < 0;
    return cel_text(KIND_STRING,
                    arena_format(&call->run->arena, "%s%llu", negative ? "-" : "",
                                 (unsigned long long)(negative ? -from.number : from.number)));
}

static struct cel_value type_of(const struct cel_call *call)
{
    return cel_text(KIND_TYPE, cel_kind_name(call->args[0].kind));
}

/* clang-format off */
#define CONVERSION(name, signature, apply, kind) \
    {name, signature, apply, kind, COST_FIXED, TRAIT_CONVERSION | TRAIT_ANY_ORDER}
/* clang-format on */

const struct cel_overload cel_conversions[] = {
    CONVERSION("int", "i:i", same, KIND_INT),
    CONVERSION("int", "u:i", number_to_integer, KIND_INT),
    CONVERSION("int", "d:i", number_to_integer, KIND_INT),
    CONVERSION("int", "s:i", string_to_integer, KIND_INT),
    CONVERSION("uint", "u:u", same, KIND_UINT),
    CONVERSION("uint", "i:u", number_to_integer, KIND_UINT),
    CONVERSION("uint", "d:u", number_to_integer, KIND_UINT),
    CONVERSION("uint", "s:u", string_to_integer, KIND_UINT),
    CONVERSION("double", "d:d", same, KIND_DOUBLE),
    CONVERSION("double", "i:d", integer_to_double, KIND_DOUBLE),
    CONVERSION("double", "u:d", integer_to_double, KIND_DOUBLE),
    CONVERSION("double", "s:d", string_to_double, KIND_DOUBLE),
    CONVERSION("bool", "b:b", same, KIND_BOOL),
    CONVERSION("bool", "s:b", string_to_bool, KIND_BOOL),
    CONVERSION("string", "s:s", same, KIND_STRING),
    CONVERSION("string", "b:s", to_string, KIND_STRING),
    CONVERSION("string", "i:s", to_string, KIND_STRING),
    CONVERSION("string", "u:s", to_string, KIND_STRING),
    /* This has the cost of converting bytes, which an argument of unknown type could be too. */
    {"string", "d:s", to_string, KIND_STRING, COST_FIRST, TRAIT_CONVERSION},
    CONVERSION("dyn", "A:*", same, KIND_DYN),
    CONVERSION("type", "A:t", type_of, KIND_TYPE),
    {0},
};
