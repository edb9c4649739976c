/* A text buffer that grows, and small functions on strings. A zeroed buffer is empty. */
#ifndef BASE_UTIL_TEXT_H
#define BASE_UTIL_TEXT_H

#include "base/core/atom.h"
#include "base/util/must.h"

#include <stdarg.h>

struct text {
    char *at;
    size_t count, capacity;
};

void text_add(struct text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_vadd(struct text *text, const char *format, va_list args) PRINTF_LIKE(2, 0);
void text_append(struct text *text, const char *bytes, size_t length);
/* Appends a word of a shell command, in quotes if it needs them. */
void text_add_word(struct text *text, const char *word);
/* Adds `separator` unless the buffer is empty. */
void text_separate(struct text *text, const char *separator);

/* Returns the buffer's string, which is valid until the next change. */
static inline const char *text_view(const struct text *text)
{
    return text->count ? text->at : "";
}

/* Makes an atom of the buffer, and frees it. */
const char *text_finish(struct text *text, struct atoms *atoms);
const char *atom_format(struct atoms *atoms, const char *format, ...) PRINTF_LIKE(2, 3);

char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool text_is(const char *text, const char *wanted)
{
    return text && strcmp(text, wanted) == 0;
}

static inline bool text_begins(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Returns the length of as much of the first line as fits in `most` bytes, in whole characters. */
size_t text_clip(const char *text, size_t most);
bool text_ends(const char *text, const char *suffix);
/* Returns whether `word` is among the `words`, which are separated by single spaces. */
bool text_is_one_of(const char *word, const char *words);
/* Parses an integer as Go's ParseInt does in base 10: a sign may come first, but no space. */
bool text_to_integer(const char *text, long long *out);
/* Compares two items of an array of strings, for qsort(). */
int text_order(const void *a, const void *b);

static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

#endif
