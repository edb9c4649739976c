#include "nomad/objects/patterns.h"

#include "base/util/text.h"

#include <ctype.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct patterns {
    struct map compiled; /* text -> pcre2_code, or NULL if it is wrong */
    pcre2_match_data *match;
    char fault[128];
    int workspace[1 << 16];
};

struct patterns *patterns_create(void)
{
    struct patterns *patterns = must(calloc(1, sizeof *patterns));
    patterns->match = must(pcre2_match_data_create(1, NULL));
    return patterns;
}

void patterns_free(struct patterns *patterns)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&patterns->compiled, &cursor));)
        pcre2_code_free(slot->pointer);
    map_free(&patterns->compiled);
    pcre2_match_data_free(patterns->match);
    free(patterns);
}

static bool opens_perl_group(const char *at)
{
    return *at == '*' || (*at == '?' && (strspn(at + 1, "=!>|#(&R+0123456789") ||
                                         (strspn(at + 1, "<P") && strspn(at + 2, "=!>"))));
}

/* What PCRE takes and Go refuses. */
static const char *find_perl_syntax(const char *pattern)
{
    const char *set = NULL; /* the first member of the [set] that is open */
    for (const char *at = pattern; *at; at++) {
        if (*at == '\\' && at[1]) {
            at++;
            if (strspn(at, "123456789gk") && !isdigit((unsigned char)at[1]))
                return "Go has no back-references";
            if (strspn(at, "cehGHKNRVXZ"))
                return "it has an escape that Go lacks";
            if (*at == 'Q' && !(at = strstr(at, "\\E")))
                return NULL;
            if (strspn(at, "pPx") && at[1] == '{' && strchr(at, '}'))
                at = strchr(at, '}');
            at += *at == '\\' && at[-1] != '\\';
        } else if (set) {
            set = *at == ']' && at > set && at[-1] != ':' ? NULL : set;
        } else if (*at == '[') {
            set = at + 1 + (at[1] == '^');
        } else if (*at == '(' && opens_perl_group(at + 1)) {
            return "Go has no look-around, nor any group of that kind";
        } else if (strspn(at, "*+?}") && at[1] == '+') {
            return "Go has no possessive repeats";
        }
    }
    return NULL;
}

static pcre2_code *compile(struct patterns *patterns, const char *pattern)
{
    int code;
    PCRE2_SIZE offset;
    pcre2_code *compiled = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                         PCRE2_UTF | PCRE2_DOLLAR_ENDONLY, &code, &offset, NULL);
    if (!compiled)
        pcre2_get_error_message(code, (PCRE2_UCHAR *)patterns->fault, sizeof patterns->fault);
    return compiled;
}

const char *patterns_check(struct patterns *patterns, const char *pattern)
{
    pcre2_code *compiled = compile(patterns, pattern);
    const char *fault = compiled ? find_perl_syntax(pattern) : patterns->fault;
    pcre2_code_free(compiled);
    return fault;
}

bool patterns_match(struct patterns *patterns, const char *pattern, const char *text)
{
    if (!map_find(&patterns->compiled, MAP_KEY(pattern)))
        must_slot(&patterns->compiled, pattern)->pointer =
            find_perl_syntax(pattern) ? NULL : compile(patterns, pattern);
    const pcre2_code *compiled = map_get(&patterns->compiled, pattern);
    return compiled && pcre2_dfa_match(compiled, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0,
                                       PCRE2_DFA_SHORTEST, patterns->match, NULL,
                                       patterns->workspace, COUNT_OF(patterns->workspace)) >= 0;
}
