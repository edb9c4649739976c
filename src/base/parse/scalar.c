/* Types YAML's plain scalars. kubectl's rules are those of resolve() in go-yaml v2, and for keys
 * those of convertToJSONableObject() in sigs.k8s.io/yaml. */
#include "base/parse/scalar.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>

static bool is_number(const char *text)
{
    const char *digits = text + (*text == '-' || *text == '+');
    if (!isdigit((unsigned char)digits[*digits == '.']))
        return false;
    char *end;
    (void)strtod(text, &end);
    return !*end && (strchr(text, '.') || !strpbrk(text, "eE"));
}

static enum doc_type type_of_word(const char *text, size_t length)
{
    if (length > 5)
        return DOC_TEXT;
    if (!*text || text_is_one_of(text, "null ~ Null NULL"))
        return DOC_NULL;
    return text_is_one_of(text, "true false True False TRUE FALSE yes no Yes No YES NO "
                                "on off On Off ON OFF")
               ? DOC_BOOL
               : DOC_TEXT;
}

enum doc_type scalar_type(const char *text, size_t length)
{
    return is_number(text) ? DOC_NUMBER : type_of_word(text, length);
}

/* Parses an integer as Go's ParseInt does in base 0, and writes it in base ten. */
static bool spell_integer(const char *text, struct text *spelling)
{
    const char *digits = text + (*text == '-' || *text == '+');
    int prefix = *digits == '0' ? tolower((unsigned char)digits[1]) : 0;
    int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : *digits == '0' ? 8 : 10;
    digits += prefix == 'x' || prefix == 'b' || prefix == 'o' ? 2 : 0;
    if (!*digits || digits[strspn(digits, base == 16 ? "0123456789abcdefABCDEF" : "0123456789")])
        return false;
    char *end;
    errno = 0;
    unsigned long long size = strtoull(digits, &end, base);
    if (*end || errno)
        return false;
    text_add(spelling, "%s%llu", *text == '-' && size ? "-" : "", size);
    return true;
}

/* Writes a float with the fewest digits that parse back to it. A key is first rounded to a 32-bit
 * float. */
static void spell_float(double number, bool is_key, struct text *spelling)
{
    if (number == floor(number) && fabs(number) < (is_key ? 1e6 : 1e21)) {
        text_add(spelling, "%.0f", number == 0 ? 0 : number);
        return;
    }
    for (int digits = 1; digits <= DBL_DECIMAL_DIG; digits++) {
        spelling->count = 0;
        text_add(spelling, "%.*g", digits, number);
        double read = strtod(spelling->at, NULL);
        if (is_key && fabs(number) < FLT_MAX ? (float)read == (float)number : read == number)
            return;
    }
}

static struct scalar resolve_number(const char *text, bool is_key, struct text *spelling)
{
    char *bare = must_array(strlen(text), char), *last = bare;
    for (; *text; text++)
        if (*text != '_')
            *last++ = *text;
    struct scalar scalar = {DOC_NUMBER, .is_finite = true};
    if (!spell_integer(bare, spelling)) {
        char *end;
        double number = strtod(bare, &end);
        scalar.is_float = !*end && isfinite(number) && !strpbrk(bare, "xX");
        if (scalar.is_float)
            spell_float(number, is_key, spelling);
        else
            scalar.type = DOC_TEXT;
    }
    free(bare);
    return scalar;
}

struct scalar scalar_resolve(const char *text, size_t length, bool is_key, struct text *spelling)
{
    spelling->count = 0;
    const char *body = text + (*text == '-' || *text == '+');
    if (text_is_one_of(body, ".inf .Inf .INF") || text_is_one_of(text, ".nan .NaN .NAN"))
        return (struct scalar){DOC_NUMBER, .is_float = true};
    if (body != text || isdigit((unsigned char)text[*text == '.']))
        return resolve_number(text, is_key, spelling);
    enum doc_type type = text_is_one_of(text, "y Y n N") ? DOC_BOOL : type_of_word(text, length);
    if (type == DOC_BOOL && is_key)
        text_add(spelling, doc_is_true(&(struct doc){.text = text}) ? "true" : "false");
    return (struct scalar){type, .is_finite = true};
}
