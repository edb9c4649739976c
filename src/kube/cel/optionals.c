/* The functions on optional values. */
#include "kube/cel/functions.h"

static struct cel_value of(const struct cel_call *call)
{
    return call->count ? cel_some(call->run, call->args[0]) : cel_items(KIND_OPTIONAL, NULL, 0);
}

static struct cel_value has_value(const struct cel_call *call)
{
    return cel_bool(call->args[0].count);
}

static struct cel_value value(const struct cel_call *call)
{
    if (call->args[0].count)
        return call->args[0].items[0];
    return call->count == 2 ? call->args[1] : cel_error("optional.none() dereference");
}

static struct cel_value either(const struct cel_call *call)
{
    return call->args[!call->args[0].count];
}

const struct cel_overload cel_optional_functions[] = {
    {"optional.of", "A:?A", of, 0, COST_FIXED, TRAIT_ANY_ORDER},
    {"optional.none", ":?A", of},
    {".hasValue", "?A:b", has_value, 0, COST_FIXED, TRAIT_ONLY_KEYS},
    {".value", "?A:A", value},
    {".orValue", "?AA:A", value, 0, COST_FIXED, TRAIT_ALTERNATIVE | TRAIT_ANY_ORDER},
    {".or", "?A?A:?A", either, 0, COST_FIXED, TRAIT_ALTERNATIVE},
    {0},
};
