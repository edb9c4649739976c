/* Compares short keys and atoms quickly, since loading a dump compares millions of them. */
#ifndef BASE_CORE_BYTES_H
#define BASE_CORE_BYTES_H

#include <stdbool.h>
#include <string.h>

/* A memcmp() of a fixed size compiles to single loads, while one of a variable size is a call. */
static inline bool bytes_equal(const void *left, const void *right, size_t size)
{
    const char *a = left, *b = right;
    if (size >= 8 && size <= 16)
        return memcmp(a, b, 8) == 0 && memcmp(a + size - 8, b + size - 8, 8) == 0;
    if (size >= 4 && size < 8)
        return memcmp(a, b, 4) == 0 && memcmp(a + size - 4, b + size - 4, 4) == 0;
    return memcmp(a, b, size) == 0;
}

#endif
