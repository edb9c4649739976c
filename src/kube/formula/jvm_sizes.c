/* Implements jvm_sizes.h. */
#include "kube/formula/jvm_sizes.h"

#include <ctype.h>

const struct doc *jvm_bytes(const struct call *call)
{
    static const char units[] = "bkmgtp";
    const char *size = tree_as_text(call->e, call->arguments[0]);
    size_t digits = strspn(size, "0123456789");
    const char *unit = size[digits] ? size + digits : tree_as_text(call->e, call->arguments[1]);
    const char *found = *unit ? strchr(units, tolower((unsigned char)*unit)) : NULL;
    if (!digits || digits > 18 || !found)
        return NULL;
    if (unit[1] && (found == units || tolower((unsigned char)unit[1]) != 'b' || unit[2]))
        return NULL;
    int64_t bytes;
    if (__builtin_mul_overflow(strtoll(size, NULL, 10), INT64_C(1) << 10 * (found - units), &bytes))
        return NULL;
    return tree_number(call->e->arena, bytes);
}

const struct doc *jvm_times(const struct call *call)
{
    const char *factor = tree_as_text(call->e, call->arguments[1]);
    char *end;
    double product = (double)tree_as_number(call->e, call->arguments[0]) * strtod(factor, &end);
    if (end != factor && !*end && product >= 0 && product < 0x1p62)
        return tree_number(call->e->arena, (int64_t)product);
    evaluation_fail(call->e, call->arguments[1], "\"%.80s\" is not a usable factor, such as 0.4",
                    factor);
    return NULL;
}
