/* Parses, merges and formats quantities. Parsing uses integers only, so it rounds as the API server
 * does. */
#include "kube/objects/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_DIGITS = 64
};

struct suffix {
    long power_of_ten;
    unsigned power_of_two;
};

static bool parse_suffix(const char *text, const char *end, struct suffix *out)
{
    static const char decimal[] = "num kMGTPE", binary[] = "KMGTPE";
    const char *found;
    *out = (struct suffix){0};
    if (text == end)
        return true;
    if (end - text == 1 && *text != ' ' && (found = strchr(decimal, *text))) {
        out->power_of_ten = 3 * (found - decimal) - 9;
        return true;
    }
    if (end - text == 2 && text[1] == 'i' && (found = strchr(binary, *text))) {
        out->power_of_two = 10 * (unsigned)(found - binary + 1);
        return true;
    }
    if ((*text != 'e' && *text != 'E') ||
        !isdigit((unsigned char)text[1 + (text[1] == '-' || text[1] == '+')]))
        return false;
    char *after;
    long power = strtol(text + 1, &after, 10);
    out->power_of_ten = power > 999 ? 999 : power < -999 ? -999 : power;
    return after == end;
}

/* Computes the number whose decimal point follows the first `whole` of the digits, times 2^power,
 * rounded up. */
static stow_status digits_to_millis(const char *digits, long count, long whole, unsigned power,
                                    millis *out)
{
    const millis limit = ((millis)1 << 63) * 1000;
    millis value = 0, carry = 0;
    bool inexact = false;
    for (long i = 0; i < whole; i++)
        if ((value = value * 10 + (i < count ? digits[i] : 0)) > limit >> power)
            return STOW_ERANGE;
    for (long i = count - 1; i >= whole; i--) {
        carry += (millis)(i >= 0 ? digits[i] : 0) << power;
        inexact |= carry % 10 != 0;
        carry /= 10;
    }
    *out = (value << power) + carry + inexact;
    if (*out == limit && power)
        *out = (millis)INT64_MAX * 1000; /* "8Ei", which elastic file systems report */
    return *out > (millis)INT64_MAX * 1000 ? STOW_ERANGE : STOW_OK;
}

stow_status quantity_parse(const char *text, millis *out)
{
    const char *end = text + strlen(text);
    while (isspace((unsigned char)*text))
        text++;
    while (end > text && isspace((unsigned char)end[-1]))
        end--;
    bool negative = *text == '-';
    text += negative || *text == '+';
    char digits[MAX_DIGITS];
    long count = 0, whole = -1;
    for (; (*text >= '0' && *text <= '9') || (*text == '.' && whole < 0); text++) {
        if (count == MAX_DIGITS)
            return STOW_ERANGE;
        if (*text == '.')
            whole = count;
        else
            digits[count++] = (char)(*text - '0');
    }
    struct suffix suffix;
    if (!count || !parse_suffix(text, end, &suffix))
        return STOW_EINVAL;
    whole = (whole < 0 ? count : whole) + suffix.power_of_ten + 3;
    TRY(digits_to_millis(digits, count, whole, suffix.power_of_two, out));
    return negative && *out ? STOW_ERANGE : STOW_OK;
}

const struct quantity *quantity_make(struct atoms *atoms, const char *name, millis value)
{
    if (value <= INT64_MAX)
        return ATOM(atoms, struct quantity, name, (int64_t)value / 1000, (int64_t)value % 1000);
    if (value / 1000 > INT64_MAX)
        return ATOM(atoms, struct quantity, name, INT64_MAX, 999);
    return ATOM(atoms, struct quantity, name, (int64_t)(value / 1000), (int64_t)(value % 1000));
}

const struct quantity *quantities_find(quantities list, const char *name)
{
    size_t i = list_find(list, name);
    return i < list_count(list) ? list[i] : NULL;
}

quantities quantities_merge(struct atoms *atoms, quantities first, quantities second,
                            enum merge_mode how)
{
    if (!first || !second || (first == second && how != ADD_UP))
        return first ? first : second;
    size_t begin = list_begin(atoms), i = 0, j = 0;
    while (i < list_count(first) && j < list_count(second)) {
        const struct quantity *a = first[i], *b = second[j];
        int order = a->name == b->name ? 0 : strcmp(a->name, b->name);
        i += order <= 0;
        j += order >= 0;
        if (order)
            list_add(atoms, order < 0 ? a : b);
        else if (how == ADD_UP)
            list_add(atoms, quantity_make(atoms, a->name, quantity_millis(a) + quantity_millis(b)));
        else
            list_add(atoms, how == KEEP_GREATER && quantity_millis(b) > quantity_millis(a) ? b : a);
    }
    for (; i < list_count(first); i++)
        list_add(atoms, first[i]);
    for (; j < list_count(second); j++)
        list_add(atoms, second[j]);
    return list_end(atoms, begin);
}

millis quantity_in_engine_units(const char *name, millis value)
{
    return text_is(name, "cpu") ? value : (value + 999) / 1000;
}

static bool is_in_bytes(const char *resource)
{
    return text_ends(resource, "memory") || text_ends(resource, "storage") ||
           strstr(resource, "hugepages-");
}

static const char *const binary_suffixes[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};

struct amount_text amount_format(const char *resource, millis amount)
{
    struct amount_text out;
    double value = (double)amount;
    size_t step = 0;
    if (text_is(resource, "cpu") && amount > 0 && amount < 1000) {
        (void)snprintf(out.text, sizeof out.text, "%.0fm", value);
    } else if (text_is(resource, "cpu")) {
        (void)snprintf(out.text, sizeof out.text, "%.15g", value / 1000);
    } else if (is_in_bytes(resource)) {
        for (; value >= 1024 && step + 1 < COUNT_OF(binary_suffixes); step++)
            value /= 1024;
        (void)snprintf(out.text, sizeof out.text, "%.4g%s", value, binary_suffixes[step]);
    } else {
        (void)snprintf(out.text, sizeof out.text, "%.0f", value);
    }
    return out;
}

struct amount_text quantity_format(const char *resource, millis value)
{
    struct amount_text out;
    if (value % 1000 && value <= INT64_MAX) {
        (void)snprintf(out.text, sizeof out.text, "%" PRId64 "m", (int64_t)value);
        return out;
    }
    int64_t units = value / 1000 > INT64_MAX ? INT64_MAX : (int64_t)(value / 1000);
    size_t step = 0;
    for (; is_in_bytes(resource) && units && units % 1024 == 0; step++)
        units /= 1024;
    (void)snprintf(out.text, sizeof out.text, "%" PRId64 "%s", units, binary_suffixes[step]);
    return out;
}

bool resource_is_tracked(const char *name)
{
    return text_is_one_of(name, "cpu memory ephemeral-storage") || strchr(name, '/') ||
           text_begins(name, "hugepages-") || text_begins(name, "attachable-volumes-");
}
