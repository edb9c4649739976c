/* Implements text.h. */
#include "base/util/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

void text_vadd(struct text *text, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    must_have_memory(vec_reserve(text, text->count + 128));
    int length = vsnprintf(text->at + text->count, text->capacity - text->count, format, args);
    must_have_memory(length >= 0);
    if ((size_t)length >= text->capacity - text->count) {
        must_have_memory(vec_reserve(text, text->count + (size_t)length + 1));
        (void)vsnprintf(text->at + text->count, text->capacity - text->count, format, again);
    }
    va_end(again);
    text->count += (size_t)length;
}

void text_add(struct text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    text_vadd(text, format, args);
    va_end(args);
}

void text_append(struct text *text, const char *bytes, size_t length)
{
    must_have_memory(vec_reserve(text, text->count + length + 1));
    memcpy(text->at + text->count, bytes, length);
    text->count += length;
    text->at[text->count] = '\0';
}

void text_add_word(struct text *text, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./=:";
    const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";
    text_add(text, "%s", quote);
    for (; *word; word++)
        text_append(text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    text_add(text, "%s", quote);
}

void text_separate(struct text *text, const char *separator)
{
    if (text->count)
        text_add(text, "%s", separator);
}

const char *text_finish(struct text *text, struct atoms *atoms)
{
    const char *atom = atom_text(atoms, text_view(text));
    vec_free(text);
    return atom;
}

const char *atom_format(struct atoms *atoms, const char *format, ...)
{
    struct text text = {0};
    va_list args;
    va_start(args, format);
    text_vadd(&text, format, args);
    va_end(args);
    return text_finish(&text, atoms);
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    struct text text = {0};
    va_list args;
    va_start(args, format);
    text_vadd(&text, format, args);
    va_end(args);
    char *copy = must_copy(arena, text.at, text.count);
    vec_free(&text);
    return copy;
}

size_t text_clip(const char *text, size_t most)
{
    size_t length = strcspn(text, "\r\n");
    if (length <= most)
        return length;
    while (most && (text[most] & 0xc0) == 0x80)
        most--;
    return most;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_is_one_of(const char *word, const char *words)
{
    size_t length = word ? strlen(word) : 0;
    for (const char *at = words; length && (at = strchr(at, *word)); at++)
        if ((at == words || at[-1] == ' ') && strncmp(at, word, length) == 0 &&
            (!at[length] || at[length] == ' '))
            return !memchr(word, ' ', length);
    return false;
}

int text_order(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool text_to_integer(const char *text, long long *out)
{
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    return *text && !isspace((unsigned char)*text) && !*end && !errno;
}
