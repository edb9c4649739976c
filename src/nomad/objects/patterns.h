/* Go's regular expressions, each compiled once. They are matched without backtracking. */
#ifndef NOMAD_OBJECTS_PATTERNS_H
#define NOMAD_OBJECTS_PATTERNS_H

#include <stdbool.h>

struct patterns *patterns_create(void);
void patterns_free(struct patterns *patterns);

/* `pattern` is an atom. Returns what is wrong with it, lent until the next call, or NULL. */
const char *patterns_check(struct patterns *patterns, const char *pattern);
/* Anywhere in the text. A pattern that is wrong matches nothing. */
bool patterns_match(struct patterns *patterns, const char *pattern, const char *text);

#endif
