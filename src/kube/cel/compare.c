/* Compares values as the Equal and Compare methods of cel-go's types do. */
#include "kube/cel/compare.h"

#include "kube/cel/functions.h"

#include <math.h>

static bool is_integer(struct cel_value value)
{
    return value.kind == KIND_INT || value.kind == KIND_UINT;
}

static bool is_numeric(struct cel_value value)
{
    return is_integer(value) || value.kind == KIND_DOUBLE;
}

static double as_double(struct cel_value value)
{
    return is_integer(value) ? (double)value.number : value.real;
}

struct cel_value cel_order(struct cel_run *run, struct cel_value a, struct cel_value b)
{
    if ((is_integer(a) && is_integer(b)) || (a.kind == KIND_BOOL && b.kind == KIND_BOOL))
        return cel_number(KIND_INT, ORDER(a.number, b.number));
    if (is_numeric(a) && is_numeric(b)) {
        if (isnan(as_double(a)) || isnan(as_double(b)))
            return cel_error("NaN values cannot be ordered");
        return cel_number(KIND_INT, ORDER(as_double(a), as_double(b)));
    }
    if (a.kind != KIND_STRING || b.kind != KIND_STRING)
        return cel_no_overload();
    cel_charge(run, (double)(a.length < b.length ? a.length : b.length) / 10);
    int order = strcmp(a.text, b.text);
    return cel_number(KIND_INT, ORDER(order, 0));
}

static bool items_are_equal(struct cel_run *run, struct cel_value a, struct cel_value b)
{
    struct cel_value equal = cel_equal(run, a, b);
    if (equal.kind == KIND_ERROR) /* Upstream's result depends on how the list was made. */
        cel_unsupported(run, "comparing collections whose items cannot be compared");
    return cel_is(equal, true);
}

static bool lists_are_equal(struct cel_run *run, struct cel_value a, struct cel_value b)
{
    if (a.unordered || b.unordered)
        cel_unsupported(run, "depending on the order of a map's keys");
    for (size_t i = 0; i < a.count; i++)
        if (!items_are_equal(run, a.items[i], b.items[i]))
            return false;
    return true;
}

static bool maps_are_equal(struct cel_run *run, struct cel_value a, struct cel_value b)
{
    if (a.has_default || b.has_default)
        cel_unsupported(run, "comparing all the domains of a device");
    for (size_t i = 0; i < a.count; i++) {
        const struct cel_value *other = cel_map_find(run, b, a.items[2 * i]);
        if (!other || !items_are_equal(run, a.items[2 * i + 1], *other))
            return false;
    }
    return true;
}

struct cel_value cel_equal(struct cel_run *run, struct cel_value a, struct cel_value b)
{
    if (!cel_charge(run, 1) || a.kind == KIND_UNMODELLED || b.kind == KIND_UNMODELLED)
        return cel_unsupported(run, "an attribute of this type");
    if (a.kind == KIND_NULL || b.kind == KIND_NULL)
        return cel_bool(a.kind == b.kind);
    if (a.kind != b.kind && !(is_numeric(a) && is_numeric(b)))
        return cel_kind_is_added(a.kind) ? cel_no_overload() : cel_bool(false);
    switch (a.kind) {
    case KIND_QUANTITY:
        /* A sum is a pointer upstream, which Quantity.Equal does not expect. */
        return b.is_sum ? cel_no_overload() : cel_bool(a.number == b.number);
    case KIND_SEMVER:
        return cel_bool(cel_semver_order(run, a, b) == 0);
    case KIND_IP:
    case KIND_CIDR:
    case KIND_TYPE:
        return cel_bool(text_is(a.text, b.text));
    case KIND_LIST:
        return cel_bool(a.count == b.count && lists_are_equal(run, a, b));
    case KIND_MAP:
        return cel_bool(a.count == b.count && maps_are_equal(run, a, b));
    case KIND_OPTIONAL:
        return cel_bool(a.count == b.count && lists_are_equal(run, a, b));
    default: {
        struct cel_value order = cel_order(run, a, b);
        return cel_bool(order.kind == KIND_INT && order.number == 0);
    }
    }
}

bool cel_list_has(struct cel_run *run, struct cel_value list, struct cel_value wanted)
{
    cel_charge(run, (double)list.count);
    for (size_t i = 0; i < list.count && !run->unsupported; i++)
        if (cel_is(cel_equal(run, wanted, list.items[i]), true))
            return true;
    return false;
}

const struct cel_value *cel_map_find(struct cel_run *run, struct cel_value map,
                                     struct cel_value key)
{
    if (!is_integer(key) && key.kind != KIND_STRING && key.kind != KIND_BOOL)
        cel_unsupported(run, "a map key of this type");
    for (size_t i = 0; i < map.count && !run->unsupported; i++)
        if (cel_is(cel_equal(run, key, map.items[2 * i]), true))
            return &map.items[2 * i + 1];
    return NULL;
}
