/* Implements field.h. Each error names the field, its value and what was expected. */
#include "base/parse/field.h"

#include "base/util/suggestion.h"
#include "base/util/timestamp.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <strings.h>

void field_fail(struct reader *r, const struct doc *at, const char *format, ...)
{
    if (r->failed)
        return;
    struct text cause = {0};
    va_list args;
    va_start(args, format);
    text_vadd(&cause, format, args);
    va_end(args);
    if (r->file)
        error_set(r->err, STOW_EINVAL, "%s:%u: %s", r->file, at ? at->line : 1, cause.at);
    else
        error_set(r->err, STOW_EINVAL, "%s", cause.at);
    vec_free(&cause);
    r->failed = true;
}

const struct doc *field_in_any_case(const struct doc *parent, const char *key)
{
    const struct doc *child = parent && parent->type == DOC_MAP ? parent->first : NULL;
    while (child && strcasecmp(child->key, key) != 0)
        child = child->next;
    return child;
}

static const char *name_of(const struct doc *value)
{
    return value->key ? value->key : "the item";
}

bool field_wrong_type(struct reader *r, const struct doc *value, enum doc_type wanted)
{
    static const char *const names[] = {"null", "true or false", "a number",
                                        "text", "a list",        "a map"};
    if (value->type >= DOC_LIST || value->type == DOC_NULL)
        field_fail(r, value, "%.80s is %s, where %s belongs", name_of(value), names[value->type],
                   names[wanted]);
    else if (wanted == DOC_TEXT)
        field_fail(r, value, "%.80s is %.80s, where text belongs; put it in quotes", name_of(value),
                   value->text);
    else
        field_fail(r, value, "%.80s is \"%.80s\", where %s belongs%s", name_of(value), value->text,
                   names[wanted],
                   value->type == DOC_TEXT && wanted < DOC_TEXT ? ", without quotes" : "");
    return false;
}

const struct doc *value_of_type(struct reader *r, const struct doc *value, enum doc_type type)
{
    if (!value || value->type == DOC_NULL)
        return NULL;
    return value->type == type || field_wrong_type(r, value, type) ? value : NULL;
}

const char *value_view(struct reader *r, const struct doc *value)
{
    if (!value_of_type(r, value, DOC_TEXT) || !value->length)
        return NULL;
    if (!memchr(value->text, '\0', value->length))
        return value->text;
    field_fail(r, value, "%.80s \"%.80s...\" holds a NUL character", name_of(value), value->text);
    return NULL;
}

const char *value_text(struct reader *r, const struct doc *value)
{
    return value_view(r, value) ? atom_text_of_length(r->atoms, value->text, value->length)
                                : atom_text(r->atoms, "");
}

const char *entry_key(struct reader *r, const struct doc *entry)
{
    if (entry->key_length && !memchr(entry->key, '\0', entry->key_length))
        return atom_text_of_length(r->atoms, entry->key, entry->key_length);
    field_fail(r, entry, "the key \"%.80s\" is empty or holds a NUL character", entry->key);
    return atom_text(r->atoms, "?");
}

int64_t value_integer(struct reader *r, const struct doc *value, int64_t fallback, int64_t min,
                      int64_t max)
{
    if (!value_of_type(r, value, DOC_NUMBER))
        return fallback;
    char *end;
    errno = 0;
    long long number = strtoll(value->text, &end, 0);
    if (*end == '.' || *end == 'e' || *end == 'E') { /* kubectl sends 2.0 as 2, and 1e3 as 1000 */
        double real = strtod(value->text, &end);
        errno = real == floor(real) && fabs(real) < 0x1p63 ? 0 : ERANGE;
        number = errno ? 0 : (long long)real;
    }
    if (!*end && !errno && number >= min && number <= max)
        return number;
    field_fail(r, value,
               "%.80s is %.80s, where a whole number from %" PRId64 " to %" PRId64 " belongs",
               name_of(value), value->text, min, max);
    return fallback;
}

const char *value_decimal(struct reader *r, const struct doc *value)
{
    char *end;
    errno = 0;
    long long number = strtoll(value->text, &end, 0);
    bool has_base = value->text[strspn(value->text, "+-")] == '0';
    return has_base && !*end && !errno ? atom_format(r->atoms, "%lld", number) : value->text;
}

const struct doc *field_required(struct reader *r, const struct doc *parent, const char *key)
{
    const struct doc *value = field_get(r, parent, key);
    if (value && value->type != DOC_NULL && (value->type != DOC_TEXT || value->length))
        return value;
    field_fail(r, parent, "%.80s lacks \"%s\"", parent && parent->key ? parent->key : "the item",
               key);
    return NULL;
}

const char *field_required_text(struct reader *r, const struct doc *parent, const char *key)
{
    return value_text(r, field_required(r, parent, key));
}

LIST(char) field_texts(struct reader *r, const struct doc *parent, const char *key)
{
    size_t begin = list_begin(r->atoms);
    for (const struct doc *item = field_first(r, parent, key, DOC_LIST); item; item = item->next)
        list_add(r->atoms, value_text(r, item));
    return list_end(r->atoms, begin);
}

bool field_bool(struct reader *r, const struct doc *parent, const char *key)
{
    const struct doc *value = field_of_type(r, parent, key, DOC_BOOL);
    return value && doc_is_true(value);
}

void field_unknown_word(struct reader *r, const struct doc *at, const char *key, const char *word,
                        const char *words)
{
    if (!r->allows_unknown_values)
        field_fail(r, at, "%s \"%.80s\" is not one of: %s", key, word, words);
    else if (!r->unknown_value)
        r->unknown_value =
            atom_format(r->atoms, "has the %s \"%.80s\", which stowplan does not know", key, word);
}

int field_choice(struct reader *r, const struct doc *parent, const char *key, const char *words,
                 int fallback)
{
    const struct doc *value = field_get(r, parent, key);
    if (!value_view(r, value))
        return fallback;
    int position = 0;
    for (const char *word = words; *word; position++) {
        size_t length = strcspn(word, " ");
        if (length == value->length && memcmp(word, value->text, length) == 0)
            return position;
        word += length + (word[length] == ' ');
    }
    field_unknown_word(r, value, key, value->text, words);
    return fallback;
}

int64_t field_time(struct reader *r, const struct doc *parent, const char *key, int64_t fallback)
{
    const struct doc *value = field_get(r, parent, key);
    int64_t seconds = fallback;
    if (value_view(r, value) && !time_parse(value->text, &seconds))
        field_fail(r, value, "%s \"%.80s\" is not a time like 2026-01-31T12:00:00Z", key,
                   value->text);
    return seconds;
}

const struct doc *field_not_among(const struct doc *map, const char *known)
{
    const struct doc *entry = map && map->type == DOC_MAP ? map->first : NULL;
    while (entry && text_is_one_of(entry->key, known))
        entry = entry->next;
    return entry;
}

const char *field_suggest(struct reader *r, const char *typed, const char *known)
{
    struct suggestion suggestion = {.typed = typed};
    for (const char *word = known; *word; word += strspn(word, " ")) {
        int length = (int)strcspn(word, " ");
        suggestion_consider(&suggestion, atom_format(r->atoms, "%.*s", length, word));
        word += length;
    }
    return suggestion.best ? atom_format(r->atoms, "; did you mean \"%s\"?", suggestion.best) : "";
}

void field_allow_only(struct reader *r, const struct doc *map, const char *known)
{
    const struct doc *entry = field_not_among(map, known);
    if (entry)
        field_fail(r, entry, "there is no field \"%.80s\" here%s", entry->key,
                   field_suggest(r, entry->key, known));
}

const char *value_scalar(struct reader *r, const struct doc *value)
{
    return value && (value->type == DOC_BOOL || value->type == DOC_NUMBER) ? value->text
                                                                           : value_view(r, value);
}

double value_real(struct reader *r, const struct doc *value, double fallback, double min,
                  double max)
{
    const char *text = value_scalar(r, value);
    char *end;
    double number = text ? strtod(text, &end) : fallback;
    if (!text || (!*end && number >= min && number <= max))
        return number;
    field_fail(r, value, "%.80s is \"%.80s\", where a number from %.10g to %.10g belongs",
               name_of(value), text, min, max);
    return fallback;
}

int64_t value_seconds(struct reader *r, const struct doc *value, int64_t fallback)
{
    const char *text = value_scalar(r, value);
    double seconds = (double)fallback;
    if (text && !duration_parse(text, &seconds))
        field_fail(r, value, "%.80s \"%.80s\" is not a duration like 30s or 1m30s", name_of(value),
                   text);
    return r->failed ? fallback : (int64_t)ceil(seconds);
}
