/* Regular expressions in Go's syntax, which Nomad, YuniKorn and CEL use. Matching takes time in
 * proportion to the length of the text, whatever the pattern. Compiled patterns are cached. */
#ifndef BASE_UTIL_REGEX_H
#define BASE_UTIL_REGEX_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns why `pattern` is not valid, or NULL if it is. The text is valid until the next call. */
const char *regex_check(const char *pattern);
/* Returns whether `pattern` matches anywhere in `text`. An invalid pattern matches nothing. */
bool regex_search(const char *pattern, const char *text);

struct regex_match {
    size_t start, end; /* in bytes */
};
/* Finds the first match that starts at or after the byte `from`. Returns whether there is one. */
bool regex_find(const char *pattern, const char *text, size_t from, struct regex_match *out);

#ifdef __cplusplus
}
#endif

#endif
