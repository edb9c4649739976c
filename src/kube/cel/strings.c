/* The functions on strings: CEL's own, Kubernetes' on regular expressions, and those of cel-go's
 * ext.Strings at version 2. */
#include "base/util/regex.h"
#include "kube/cel/functions.h"

#include <math.h>

/* Returns whether each character is one byte, which the functions on positions rely on. */
static bool require_ascii(const struct cel_call *call)
{
    for (const char *at = call->args[0].text; *at; at++)
        if (*at & 0x80) {
            cel_unsupported(call->run, "this function on text that is not ASCII");
            return false;
        }
    return true;
}

static struct cel_value out_of_range(const struct cel_call *call, cel_integer index)
{
    return cel_error(arena_format(&call->run->arena, "index out of range: %lld", (long long)index));
}

static struct cel_value size(const struct cel_call *call)
{
    cel_integer count = 0;
    cel_charge(call->run, (double)call->args[0].length / 10);
    for (const char *at = call->args[0].text; *at; at++)
        count += (*at & 0xc0) != 0x80;
    return cel_number(KIND_INT, count);
}

static struct cel_value contains(const struct cel_call *call)
{
    return cel_bool(strstr(call->args[0].text, call->args[1].text) != NULL);
}

static struct cel_value starts_with(const struct cel_call *call)
{
    return cel_bool(text_begins(call->args[0].text, call->args[1].text));
}

static struct cel_value ends_with(const struct cel_call *call)
{
    struct cel_value text = call->args[0], end = call->args[1];
    return cel_bool(text.length >= end.length &&
                    text_is(text.text + text.length - end.length, end.text));
}

/* Estimates the size of a compiled pattern. RE2 copies what is repeated, up to 1,000 times, and
 * spells out a Unicode class in bytes. Upstream does not charge for that, but it takes memory. */
static double cost_of_compiling(const char *pattern)
{
    double copies = 1;
    for (const char *at = pattern; (at = strpbrk(at, "{,")); at++)
        copies = fmin(1000, copies * fmax(1, (double)strtol(at + 1, NULL, 10)));
    bool has_class = strstr(pattern, "\\p") || strstr(pattern, "\\P");
    return (double)strlen(pattern) * copies * (has_class ? 100 : 0.5);
}

const char *cel_check_pattern(struct cel_run *run, const char *pattern)
{
    if (pattern != run->pattern && !cel_charge(run, cost_of_compiling(pattern)))
        return run->unsupported;
    run->pattern = pattern;
    return regex_check(pattern);
}

/* Returns the pattern, or an error if it is not valid. */
static struct cel_value checked_pattern(const struct cel_call *call)
{
    const char *why = cel_check_pattern(call->run, call->args[1].text);
    return why ? cel_error(arena_format(&call->run->arena, "error parsing regexp: %s", why))
               : call->args[1];
}

static struct cel_value matches(const struct cel_call *call)
{
    struct cel_value pattern = checked_pattern(call);
    return pattern.kind == KIND_ERROR ? pattern
                                      : cel_bool(regex_search(pattern.text, call->args[0].text));
}

/* As in Go, an empty match does not count if it comes right after another match. */
static struct cel_value find_some(const struct cel_call *call, cel_integer most)
{
    struct cel_value text = call->args[0], pattern = checked_pattern(call);
    if (pattern.kind == KIND_ERROR || !require_ascii(call))
        return pattern;
    struct cel_value *found = cel_new_items(call->run, text.length + 1);
    size_t count = 0, from = 0, last_end = SIZE_MAX;
    for (struct regex_match match; count != most && from <= text.length &&
                                   cel_charge(call->run, (double)text.length / 10) &&
                                   regex_find(pattern.text, text.text, from, &match);) {
        if (match.end != last_end)
            found[count++] =
                cel_substring(call->run, text.text + match.start, match.end - match.start);
        last_end = match.end;
        from = match.end + (match.end == from);
    }
    return cel_items(KIND_LIST, found, count);
}

static struct cel_value find(const struct cel_call *call)
{
    struct cel_value found = find_some(call, 1);
    return found.kind != KIND_LIST ? found
           : found.count           ? found.items[0]
                                   : cel_text(KIND_STRING, "");
}

static struct cel_value find_all(const struct cel_call *call)
{
    return find_some(call, call->count == 3 ? call->args[2].number : -1);
}

/* The variant is the first letter of the case to change. */
static struct cel_value change_case(const struct cel_call *call)
{
    char *text = must_copy(&call->run->arena, call->args[0].text, call->args[0].length);
    for (char *at = text; *at; at++)
        if (*at >= call->variant && *at < call->variant + 26)
            *at ^= 'a' - 'A';
    return cel_text(KIND_STRING, text);
}

static struct cel_value trim(const struct cel_call *call)
{
    static const char spaces[] = " \t\n\v\f\r";
    require_ascii(call);
    const char *text = call->args[0].text + strspn(call->args[0].text, spaces);
    size_t length = strlen(text);
    while (length && strchr(spaces, text[length - 1]))
        length--;
    return cel_substring(call->run, text, length);
}

static struct cel_value char_at(const struct cel_call *call)
{
    cel_integer index = call->args[1].number, length = call->args[0].length;
    if (!require_ascii(call) || index < 0 || index > length)
        return out_of_range(call, index);
    return cel_substring(call->run, call->args[0].text + index, index < length);
}

static struct cel_value substring(const struct cel_call *call)
{
    cel_integer length = call->args[0].length, start = call->args[1].number;
    cel_integer end = call->count == 3 ? call->args[2].number : length;
    if (call->count == 3 && start > end)
        return cel_error(arena_format(&call->run->arena,
                                      "invalid substring range. start: %lld, end: %lld",
                                      (long long)start, (long long)end));
    if (!require_ascii(call) || start < 0 || start > length)
        return out_of_range(call, start);
    if (end > length)
        return out_of_range(call, end);
    return cel_substring(call->run, call->args[0].text + start, (size_t)(end - start));
}

/* The variant is the direction of the search. */
static struct cel_value index_of(const struct cel_call *call)
{
    struct cel_value text = call->args[0], part = call->args[1];
    cel_integer length = text.length, at = call->variant > 0 ? 0 : length;
    if (call->count == 3) {
        at = call->args[2].number;
        if (at < 0 || at >= length) /* The versions of cel-go disagree. */
            return cel_unsupported(call->run, "a search that starts outside its string");
    }
    for (require_ascii(call); at >= 0 && at <= length; at += call->variant)
        if (text_begins(text.text + at, part.text))
            return cel_number(KIND_INT, at);
    return cel_number(KIND_INT, -1);
}

static struct cel_value finish(struct cel_run *run, struct text *text)
{
    struct cel_value result = cel_substring(run, text_view(text), text->count);
    vec_free(text);
    return result;
}

static struct cel_value replace(const struct cel_call *call)
{
    const char *at = call->args[0].text, *found;
    struct cel_value old = call->args[1], new = call->args[2];
    if (!old.length)
        return cel_unsupported(call->run, "replacing the empty string");
    struct text result = {0};
    for (cel_integer left = call->count == 4 ? call->args[3].number : -1;
         left && (found = strstr(at, old.text)) && cel_charge(call->run, (double)new.length);
         left--, at = found + old.length)
        text_add(&result, "%.*s%s", (int)(found - at), at, new.text);
    text_add(&result, "%s", at);
    return finish(call->run, &result);
}

static struct cel_value split(const struct cel_call *call)
{
    struct cel_value text = call->args[0], separator = call->args[1];
    cel_integer most = call->count == 3 ? call->args[2].number : -1;
    struct cel_value *parts = cel_new_items(call->run, text.length + 1);
    size_t count = 0;
    if (!most || call->run->unsupported ||
        (!separator.length && (!text.length || !require_ascii(call))))
        return cel_items(KIND_LIST, parts, 0);
    const char *at = text.text;
    while ((cel_integer)count + 1 != most) {
        const char *end = separator.length ? strstr(at, separator.text) : at[1] ? at + 1 : NULL;
        if (!end)
            break;
        parts[count++] = cel_substring(call->run, at, (size_t)(end - at));
        at = end + separator.length;
    }
    parts[count++] = cel_text(KIND_STRING, at);
    return cel_items(KIND_LIST, parts, count);
}

static struct cel_value join(const struct cel_call *call)
{
    struct cel_value list = call->args[0];
    struct cel_value separator = call->count == 2 ? call->args[1] : cel_text(KIND_STRING, "");
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].kind != KIND_STRING ||
            !cel_charge(call->run, (double)(list.items[i].length + separator.length)))
            return cel_no_overload();
    struct text result = {0};
    for (size_t i = 0; i < list.count; i++)
        text_add(&result, "%s%s", i ? separator.text : "", list.items[i].text);
    return finish(call->run, &result);
}

const struct cel_overload cel_string_functions[] = {
    {"size", "s:i", size},
    {".size", "s:i", size},
    {".contains", "ss:b", contains, 0, COST_PRODUCT},
    {".startsWith", "ss:b", starts_with, 0, COST_LAST},
    {".endsWith", "ss:b", ends_with, 0, COST_LAST},
    {"matches", "ss:b", matches, 0, COST_PRODUCT},
    {".matches", "ss:b", matches, 0, COST_PRODUCT},
    {".find", "ss:s", find, 0, COST_PRODUCT, TRAIT_NO_LARGER},
    {".findAll", "ss:[s", find_all, 0, COST_PRODUCT, TRAIT_NO_LARGER},
    {".findAll", "ssi:[s", find_all, 0, COST_PRODUCT, TRAIT_NO_LARGER},
    {".lowerAscii", "s:s", change_case, 'A', COST_FIRST, TRAIT_NO_LARGER},
    {".upperAscii", "s:s", change_case, 'a', COST_FIRST, TRAIT_NO_LARGER},
    {".trim", "s:s", trim, 0, COST_FIRST, TRAIT_NO_LARGER},
    {".charAt", "si:s", char_at, 0, COST_FIRST},
    {".substring", "si:s", substring, 0, COST_FIRST, TRAIT_NO_LARGER},
    {".substring", "sii:s", substring, 0, COST_FIRST, TRAIT_NO_LARGER},
    {".indexOf", "ss:i", index_of, 1, COST_PRODUCT},
    {".indexOf", "ssi:i", index_of, 1, COST_PRODUCT},
    {".lastIndexOf", "ss:i", index_of, -1, COST_PRODUCT},
    {".lastIndexOf", "ssi:i", index_of, -1, COST_PRODUCT},
    {".replace", "sss:s", replace, 0, COST_FIRST},
    {".replace", "sssi:s", replace, 0, COST_FIRST},
    {".split", "ss:[s", split, 0, COST_FIRST, TRAIT_NO_LARGER},
    {".split", "ssi:[s", split, 0, COST_FIRST},
    {".join", "[s:s", join, 0, COST_ITEMS},
    {".join", "[ss:s", join, 0, COST_ITEMS},
    {0},
};
