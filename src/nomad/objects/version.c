/* Parses and compares versions as Nomad does, with its rules for prereleases. */
#include "nomad/objects/version.h"

#include "base/util/text.h"
#include "nomad/objects/operator.h"

#include <ctype.h>
#include <errno.h>

enum {
    MAX_SEGMENTS = 16
};

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"

struct version {
    long long segments[MAX_SEGMENTS]; /* padded with zeros */
    size_t count;
    const char *prerelease, *prerelease_end;
};

/* Returns the end of a series of words that dots separate, or NULL if a word is empty. */
static const char *skip_words(const char *at)
{
    for (;; at++) {
        const char *word = at;
        while (isalnum((unsigned char)*at) || *at == '-' || *at == '~')
            at++;
        if (at == word || *at != '.')
            return at == word ? NULL : at;
    }
}

/* Parses a version. Returns the text after it, or NULL if it is malformed. */
static const char *parse_version(const char *at, bool needs_dash, struct version *out)
{
    *out = (struct version){0};
    errno = 0;
    at += *at == 'v';
    do {
        char *end;
        at += out->count > 0;
        if (!isdigit((unsigned char)*at) || out->count == MAX_SEGMENTS)
            return NULL;
        out->segments[out->count++] = strtoll(at, &end, 10);
        at = end;
    } while (*at == '.');
    if (*at == '-' || (!needs_dash && (isalpha((unsigned char)*at) || *at == '~'))) {
        out->prerelease = at + (*at == '-' && skip_words(at + 1));
        at = out->prerelease_end = skip_words(out->prerelease);
    }
    return !at || errno ? NULL : *at == '+' ? skip_words(at + 1) : at;
}

static int compare_segments(const struct version *a, const struct version *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (a->segments[i] != b->segments[i])
            return ORDER(a->segments[i], b->segments[i]);
    return 0;
}

static size_t word_length(const char *at, const char *end)
{
    const char *dot = at < end ? memchr(at, '.', (size_t)(end - at)) : at;
    return (size_t)((dot ? dot : end) - at);
}

/* Compares prereleases word by word. Numbers sort below other words, and a missing word sorts
 * between the two. */
static int compare_prereleases(const struct version *a, const struct version *b)
{
    for (const char *x = a->prerelease, *y = b->prerelease;
         x < a->prerelease_end || y < b->prerelease_end;) {
        size_t n = word_length(x, a->prerelease_end), m = word_length(y, b->prerelease_end);
        bool x_is_number = n && strspn(x, DIGITS) == n, y_is_number = m && strspn(y, DIGITS) == m;
        int order = !n                           ? (y_is_number ? -1 : 1)
                    : !m                         ? (x_is_number ? 1 : -1)
                    : x_is_number != y_is_number ? y_is_number - x_is_number
                    : x_is_number ? ORDER(strtoull(x, NULL, 10), strtoull(y, NULL, 10))
                                  : memcmp(x, y, n < m ? n : m);
        if (order || (n != m && !x_is_number))
            return order ? order : ORDER(n, m);
        x += n + (x + n < a->prerelease_end);
        y += m + (y + m < b->prerelease_end);
    }
    return 0;
}

static int compare_versions(const struct version *a, const struct version *b)
{
    int order = compare_segments(a, b, MAX_SEGMENTS);
    if (order || !a->prerelease || !b->prerelease)
        return order ? order : !a->prerelease - !b->prerelease;
    return compare_prereleases(a, b);
}

struct bound {
    enum comparison comparison;
    bool is_pessimistic; /* the operator is ~> */
    struct version version;
};

/* Parses one bound, such as ">= 1.2". Returns the comma or the end after it, or NULL if it is
 * malformed. */
static const char *parse_bound(const char *at, bool is_semver, struct bound *out)
{
    char name[3] = "=";
    at += strspn(at, BLANKS);
    size_t length = strspn(at, "=!<>~");
    if (length >= sizeof name)
        return NULL;
    memcpy(name, at, length);
    out->is_pessimistic = !is_semver && text_is(name, "~>");
    out->comparison = out->is_pessimistic ? COMPARE_AT_LEAST : comparison_named(name);
    at = parse_version(at + length + strspn(at + length, BLANKS), is_semver, &out->version);
    if (!at || out->comparison == COMPARE_UNKNOWN || text_is(name, "=="))
        return NULL;
    at += strspn(at, BLANKS);
    return !*at || *at == ',' ? at : NULL;
}

static bool is_within(const struct version *version, const struct bound *bound, bool is_semver)
{
    const struct version *limit = &bound->version;
    if (!is_semver && bound->comparison > COMPARE_UNEQUAL && version->prerelease &&
        (!limit->prerelease || compare_segments(version, limit, MAX_SEGMENTS)))
        return false;
    if (bound->is_pessimistic && ((limit->prerelease && !version->prerelease) ||
                                  compare_segments(version, limit, limit->count - 1)))
        return false;
    return comparison_accepts(bound->comparison, compare_versions(version, limit));
}

/* Returns whether the version is within all the bounds. If `version` is NULL, it only checks their
 * syntax. */
static bool check_bounds(const struct version *version, const char *at, bool is_semver)
{
    for (struct bound bound; (at = parse_bound(at, is_semver, &bound)); at++) {
        if (version && !is_within(version, &bound, is_semver))
            return false;
        if (!*at)
            return true;
    }
    return false;
}

bool version_range_is_valid(const char *wanted, bool is_semver)
{
    return check_bounds(NULL, wanted, is_semver);
}

bool version_meets(const char *version, const char *wanted, bool is_semver)
{
    struct version parsed;
    const char *end = parse_version(version, false, &parsed);
    return end && !*end && check_bounds(&parsed, wanted, is_semver);
}
