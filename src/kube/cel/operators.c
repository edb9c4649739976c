/* The operators that evaluate all their operands. */
#include "kube/cel/compare.h"
#include "kube/cel/functions.h"

static struct cel_value double_arithmetic(int symbol, double a, double b)
{
    return cel_double(symbol == '+'   ? a + b
                      : symbol == '-' ? a - b
                      : symbol == '*' ? a * b
                                      : a / b);
}

struct cel_value cel_arithmetic(int symbol, struct cel_value a, struct cel_value b)
{
    if (a.kind == KIND_DOUBLE)
        return double_arithmetic(symbol, a.real, b.real);
    cel_integer x = a.number, y = b.number, result;
    bool overflows = false;
    if (symbol == '/' || symbol == '%') {
        if (y == 0)
            return cel_error(symbol == '/' ? "division by zero" : "modulus by zero");
        overflows = x == INT64_MIN && y == -1;
        result = symbol == '/' ? x / y : x % y;
    } else if (symbol == '*') {
        uint64_t product;
        overflows =
            a.kind == KIND_UINT && __builtin_mul_overflow((uint64_t)x, (uint64_t)y, &product);
        result = overflows ? 0 : x * y;
    } else {
        result = symbol == '+' ? x + y : x - y;
    }
    if (a.kind == KIND_UINT && (overflows || result < 0 || result > UINT64_MAX))
        return cel_error("unsigned integer overflow");
    if (a.kind == KIND_INT && (overflows || result < INT64_MIN || result > INT64_MAX))
        return cel_error("integer overflow");
    return cel_number(a.kind, result);
}

static struct cel_value arithmetic(const struct cel_call *call)
{
    return cel_arithmetic(call->variant, call->args[0], call->args[1]);
}

static struct cel_value negate(const struct cel_call *call)
{
    struct cel_value value = call->args[0];
    if (value.kind == KIND_BOOL)
        return cel_bool(!value.number);
    return value.kind == KIND_DOUBLE ? cel_double(-value.real)
                                     : cel_arithmetic('-', cel_number(KIND_INT, 0), value);
}

static struct cel_value add_strings(const struct cel_call *call)
{
    struct cel_value a = call->args[0], b = call->args[1];
    return cel_text(KIND_STRING, arena_format(&call->run->arena, "%s%s", a.text, b.text));
}

static struct cel_value add_lists(const struct cel_call *call)
{
    struct cel_value a = call->args[0], b = call->args[1];
    struct cel_value *items = cel_new_items(call->run, a.count + b.count);
    for (size_t i = 0; i < a.count + b.count; i++)
        items[i] = i < a.count ? a.items[i] : b.items[i - a.count];
    struct cel_value sum = cel_items(KIND_LIST, items, a.count + b.count);
    sum.unordered = a.unordered || b.unordered;
    return sum;
}

static struct cel_value equal(const struct cel_call *call)
{
    return cel_equal(call->run, call->args[0], call->args[1]);
}

/* As in cel-go's evalNe, values that cannot be compared differ. */
static struct cel_value differ(const struct cel_call *call)
{
    return cel_bool(!cel_is(equal(call), true));
}

enum {
    BELOW = 1,
    SAME = 2,
    ABOVE = 4
};

static struct cel_value relate(const struct cel_call *call)
{
    struct cel_value order = cel_order(call->run, call->args[0], call->args[1]);
    return order.kind == KIND_ERROR ? order : cel_bool(call->variant >> (order.number + 1) & 1);
}

static struct cel_value is_in(const struct cel_call *call)
{
    struct cel_value wanted = call->args[0], all = call->args[1];
    return cel_bool(all.kind == KIND_LIST ? cel_list_has(call->run, all, wanted)
                                          : cel_map_find(call->run, all, wanted) != NULL);
}

/* clang-format off */
#define ARITHMETIC(name, symbol) \
    {name, "ii:i", arithmetic, symbol}, {name, "uu:u", arithmetic, symbol}
#define RELATION(name, orders) \
    {name, "ii:b", relate, orders}, {name, "iu:b", relate, orders}, {name, "id:b", relate, orders}, \
    {name, "ui:b", relate, orders}, {name, "uu:b", relate, orders}, {name, "ud:b", relate, orders}, \
    {name, "di:b", relate, orders}, {name, "du:b", relate, orders}, {name, "dd:b", relate, orders}, \
    {name, "bb:b", relate, orders}, {name, "ss:b", relate, orders, COST_SMALLER}
/* clang-format on */

const struct cel_overload cel_operators[] = {
    {"!", "b:b", negate},
    {"-", "i:i", negate},
    {"-", "d:d", negate},
    ARITHMETIC("+", '+'),
    ARITHMETIC("-", '-'),
    ARITHMETIC("*", '*'),
    ARITHMETIC("/", '/'),
    ARITHMETIC("%", '%'),
    {"+", "dd:d", arithmetic, '+'},
    {"-", "dd:d", arithmetic, '-'},
    {"*", "dd:d", arithmetic, '*'},
    {"/", "dd:d", arithmetic, '/'},
    {"+", "ss:s", add_strings, 0, COST_SUM, TRAIT_NO_LARGER},
    {"+", "[A[A:[A", add_lists, 0, COST_FIXED, TRAIT_NO_LARGER | TRAIT_ANY_ORDER},
    {"==", "AA:b", equal, 0, COST_SMALLER, TRAIT_ANY_ORDER},
    {"!=", "AA:b", differ, 0, COST_SMALLER, TRAIT_ANY_ORDER},
    RELATION("<", BELOW),
    RELATION("<=", BELOW | SAME),
    RELATION(">", ABOVE),
    RELATION(">=", ABOVE | SAME),
    {"in", "A[A:b", is_in, 0, COST_LAST, TRAIT_ANY_ORDER},
    {"in", "A{AB:b", is_in, 0, COST_FIXED, TRAIT_ONLY_KEYS},
    {0},
};
