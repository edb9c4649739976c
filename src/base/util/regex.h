/* Regular expressions in Go's syntax, which Nomad and YuniKorn use. Matching takes time in
 * proportion to the length of the text, whatever the pattern. Compiled patterns are cached. */
#ifndef BASE_UTIL_REGEX_H
#define BASE_UTIL_REGEX_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns why `pattern` is not valid, or NULL if it is. The text is valid until the next call. */
const char *regex_check(const char *pattern);
/* Returns whether `pattern` matches anywhere in `text`. An invalid pattern matches nothing. */
bool regex_search(const char *pattern, const char *text);

#ifdef __cplusplus
}
#endif

#endif
