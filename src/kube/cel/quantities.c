/* Kubernetes' quantity library. Unlike a resource's amount, a quantity here may be negative, has
 * nine decimal places, and shows how Go's ParseQuantity would have stored it. */
#include "kube/cel/functions.h"

#include <ctype.h>

#define BILLION 1000000000
#define MAX_BILLIONTHS ((cel_integer)1 << 120)
static const char digits[] = "0123456789";

struct suffix {
    long long tens, twos; /* exponents */
};

static bool read_suffix(const char *text, struct suffix *out)
{
    static const char decimal[] = "num kMGTPE", binary[] = "KMGTPE";
    if (!*text)
        return true;
    if (!text[1] && *text != ' ' && strchr(decimal, *text))
        out->tens = 3 * (strchr(decimal, *text) - decimal) - 9;
    else if (text_is(text + 1, "i") && strchr(binary, *text))
        out->twos = 10 * (strchr(binary, *text) - binary + 1);
    else
        return (*text == 'e' || *text == 'E') && text_to_integer(text + 1, &out->tens);
    return true;
}

static struct cel_value malformed(const char *suffix)
{
    const char *end = suffix + strspn(suffix, "eEinumkKMGTP");
    end += *end == '+' || *end == '-';
    if (*suffix && !end[strspn(end, digits)])
        return cel_error("unable to parse quantity's suffix");
    return cel_error("quantities must match the regular expression "
                     "'^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'");
}

/* Multiplies by a power of ten, rounding up. Returns -1 if the result is too large for us. */
static cel_integer shifted(cel_integer number, long long tens)
{
    for (; tens > 0 && number <= MAX_BILLIONTHS; tens--)
        number *= 10;
    for (; tens < 0; tens++)
        number = (number + 9) / 10;
    return number <= MAX_BILLIONTHS ? number : -1;
}

struct cel_value cel_quantity_parse(struct cel_run *run, const char *text)
{
    const char *start = text + (*text == '+' || *text == '-'), *at = start + strspn(start, "0");
    long long whole = (long long)strspn(at, digits), places = 0;
    const char *end = at + whole;
    if (*end == '.') {
        places = (long long)strspn(end + 1, digits);
        end += 1 + places;
    }
    struct suffix suffix = {0};
    if (!*text || !read_suffix(end, &suffix))
        return malformed(end);
    if (!isdigit((unsigned char)*start) && !places)
        return cel_unsupported(run, "a quantity without digits");

    cel_integer number = 0;
    for (; at < end && number <= MAX_BILLIONTHS; at++)
        number = *at == '.' ? number : number * 10 + (*at - '0');
    if (number > MAX_BILLIONTHS >> suffix.twos || suffix.tens < -99 || suffix.tens > 99 ||
        (number = shifted(number << suffix.twos, 9 + suffix.tens - places)) < 0)
        return cel_unsupported(run, "a quantity of this size");
    if (suffix.twos && number > (cel_integer)INT64_MAX * BILLION)
        number = (cel_integer)INT64_MAX * BILLION;

    whole += !whole;
    bool fits_int64 = suffix.twos ? !places && whole + suffix.twos * 3 / 10 <= 14
                                  : whole + places <= 18 && suffix.tens - places >= -9;
    struct cel_value result = cel_number(KIND_QUANTITY, *text == '-' ? -number : number);
    if (!fits_int64)
        result.form = FORM_BIG;
    else if (suffix.tens < places || number / BILLION > INT64_MAX)
        result.form = FORM_SCALED;
    return result;
}

static struct cel_value quantity(const struct cel_call *call)
{
    return cel_quantity_parse(call->run, call->args[0].text);
}

static struct cel_value is_quantity(const struct cel_call *call)
{
    return cel_bool(quantity(call).kind == KIND_QUANTITY);
}

static struct cel_value sign(const struct cel_call *call)
{
    return cel_number(KIND_INT, ORDER(call->args[0].number, 0));
}

static struct cel_value compare(const struct cel_call *call)
{
    struct cel_value a = call->args[0], b = call->args[1];
    /* Quantity.Cmp converts its receiver in place, if the argument is a long decimal. */
    call->run->quantity_widened |= a.form != FORM_BIG && b.form >= FORM_BIG;
    return cel_comparison_result(call, ORDER(a.number, b.number));
}

static enum cel_quantity_form form_of(const struct cel_run *run, struct cel_value value)
{
    return run->quantity_widened && value.form != FORM_BIG ? FORM_UNKNOWN : value.form;
}

static struct cel_value as_integer(const struct cel_call *call)
{
    struct cel_value value = call->args[0];
    enum cel_quantity_form form = form_of(call->run, value);
    if (form == FORM_WHOLE)
        return cel_number(KIND_INT, value.number / BILLION);
    if (form == FORM_UNKNOWN && value.number % BILLION == 0)
        return cel_unsupported(call->run, "asking whether this quantity is an integer");
    return cel_error("cannot convert value to integer");
}

static struct cel_value is_integer(const struct cel_call *call)
{
    return cel_bool(as_integer(call).kind == KIND_INT);
}

static bool is_small_whole(struct cel_value value)
{
    const cel_integer most = (cel_integer)BILLION << 53;
    return value.form == FORM_WHOLE && value.number > -most && value.number < most;
}

static struct cel_value as_float(const struct cel_call *call)
{
    if (!is_small_whole(call->args[0]) || call->run->quantity_widened)
        return cel_unsupported(call->run, "asApproximateFloat() of a quantity that it may round");
    cel_integer units = call->args[0].number / BILLION;
    return cel_double((double)units);
}

/* The variant is the sign of the second term. */
static struct cel_value add(const struct cel_call *call)
{
    struct cel_value a = call->args[0], b = call->args[1];
    if (b.kind == KIND_INT)
        b = cel_number(KIND_QUANTITY, b.number * BILLION);
    /* Upstream adds to a shallow copy, so a long decimal that is used again has changed. */
    if (form_of(call->run, a) >= FORM_BIG || b.number == (cel_integer)INT64_MIN * BILLION)
        return cel_unsupported(call->run, "arithmetic on this quantity");
    struct cel_value sum = cel_number(KIND_QUANTITY, a.number + call->variant * b.number);
    sum.is_sum = true;
    sum.form = is_small_whole(a) && is_small_whole(b) ? FORM_WHOLE : FORM_UNKNOWN;
    if (sum.number > MAX_BILLIONTHS || sum.number < -MAX_BILLIONTHS)
        return cel_unsupported(call->run, "a quantity of this size");
    return sum;
}

const struct cel_overload cel_quantity_functions[] = {
    {"quantity", "s:q", quantity, 0, COST_FIRST},
    {"isQuantity", "s:b", is_quantity, 0, COST_FIRST},
    {"sign", "q:i", sign},
    {".isLessThan", "qq:b", compare, -1},
    {".compareTo", "qq:i", compare, 0},
    {".isGreaterThan", "qq:b", compare, 1},
    {".asInteger", "q:i", as_integer},
    {".isInteger", "q:b", is_integer},
    {".asApproximateFloat", "q:d", as_float},
    {".add", "qq:q", add, 1},
    {".add", "qi:q", add, 1},
    {".sub", "qq:q", add, -1},
    {".sub", "qi:q", add, -1},
    {0},
};
