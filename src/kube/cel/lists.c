/* The functions on lists and maps: size(), Kubernetes' list library, and cel-go's ext.Sets. */
#include "kube/cel/compare.h"
#include "kube/cel/functions.h"

static struct cel_value size(const struct cel_call *call)
{
    return cel_number(KIND_INT, call->args[0].count);
}

/* Returns whether all items have the kind that the overload is for. Upstream picks the overload by
 * the first item, and its functions each treat a mixed list in their own way. */
static bool require_one_kind(const struct cel_call *call, const char *kinds)
{
    struct cel_value list = call->args[0];
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].kind != list.items[0].kind || !strchr(kinds, (int)list.items[i].kind) ||
            (list.items[i].kind == KIND_DOUBLE && list.items[i].real != list.items[i].real))
            cel_unsupported(call->run, "this function on a list of such items");
    return !call->run->unsupported;
}

static int order_of(const struct cel_call *call, struct cel_value a, struct cel_value b)
{
    return (int)cel_order(call->run, a, b).number;
}

static struct cel_value is_sorted(const struct cel_call *call)
{
    struct cel_value list = call->args[0];
    bool sorted = require_one_kind(call, "biuds");
    for (size_t i = 1; i < list.count && sorted; i++)
        sorted = order_of(call, list.items[i - 1], list.items[i]) <= 0;
    return cel_bool(sorted);
}

/* The variant is -1 for the least item, and 1 for the greatest. */
static struct cel_value extreme(const struct cel_call *call)
{
    struct cel_value list = call->args[0];
    if (!list.count || !require_one_kind(call, "biuds"))
        return cel_error(call->variant < 0 ? "min called on empty list"
                                           : "max called on empty list");
    struct cel_value best = list.items[0];
    for (size_t i = 1; i < list.count; i++)
        if (order_of(call, list.items[i], best) == call->variant)
            best = list.items[i];
    return best;
}

/* The variant is the items' kind. */
static struct cel_value sum(const struct cel_call *call)
{
    struct cel_value list = call->args[0], total = cel_number((enum cel_kind)call->variant, 0);
    if (require_one_kind(call, "iud"))
        for (size_t i = 0; i < list.count && total.kind != KIND_ERROR; i++)
            total = cel_arithmetic('+', total, list.items[i]);
    return total;
}

/* The variant is the direction of the search. */
static struct cel_value index_of(const struct cel_call *call)
{
    struct cel_value list = call->args[0];
    for (size_t step = 0; step < list.count; step++) {
        size_t i = call->variant > 0 ? step : list.count - 1 - step;
        if (cel_is(cel_equal(call->run, list.items[i], call->args[1]), true))
            return cel_number(KIND_INT, i);
    }
    return cel_number(KIND_INT, -1);
}

/* Returns how many of the items of `wanted` are in `list`. */
static size_t count_in(struct cel_run *run, struct cel_value list, struct cel_value wanted)
{
    size_t count = 0;
    for (size_t i = 0; i < wanted.count; i++)
        count += cel_list_has(run, list, wanted.items[i]);
    return count;
}

static struct cel_value set_contains(const struct cel_call *call)
{
    return cel_bool(count_in(call->run, call->args[0], call->args[1]) == call->args[1].count);
}

static struct cel_value set_equivalent(const struct cel_call *call)
{
    return cel_bool(cel_is(set_contains(call), true) &&
                    count_in(call->run, call->args[1], call->args[0]) == call->args[0].count);
}

static struct cel_value set_intersects(const struct cel_call *call)
{
    return cel_bool(count_in(call->run, call->args[1], call->args[0]) > 0);
}

/* clang-format off */
#define ORDERED(item) \
    {".isSorted", "[" item ":b", is_sorted, 0, COST_ITEMS}, \
    {".min", "[" item ":" item, extreme, -1, COST_ITEMS, TRAIT_ANY_ORDER}, \
    {".max", "[" item ":" item, extreme, 1, COST_ITEMS, TRAIT_ANY_ORDER}
/* clang-format on */

const struct cel_overload cel_list_functions[] = {
    {"size", "[A:i", size, 0, COST_FIXED, TRAIT_ANY_ORDER},
    {".size", "[A:i", size, 0, COST_FIXED, TRAIT_ANY_ORDER},
    {"size", "{AB:i", size, 0, COST_FIXED, TRAIT_ONLY_KEYS},
    {".size", "{AB:i", size, 0, COST_FIXED, TRAIT_ONLY_KEYS},
    ORDERED("i"),
    ORDERED("u"),
    ORDERED("d"),
    ORDERED("b"),
    ORDERED("s"),
    {".sum", "[i:i", sum, KIND_INT, COST_ITEMS},
    {".sum", "[u:u", sum, KIND_UINT, COST_ITEMS},
    {".sum", "[d:d", sum, KIND_DOUBLE, COST_ITEMS},
    {".indexOf", "[AA:i", index_of, 1, COST_ITEMS},
    {".lastIndexOf", "[AA:i", index_of, -1, COST_ITEMS},
    {"sets.contains", "[A[A:b", set_contains, 0, COST_PRODUCT, TRAIT_ANY_ORDER},
    {"sets.equivalent", "[A[A:b", set_equivalent, 0, COST_PRODUCT, TRAIT_ANY_ORDER},
    {"sets.intersects", "[A[A:b", set_intersects, 0, COST_PRODUCT, TRAIT_ANY_ORDER},
    {0},
};
