/* Implements the growing of arrays for vec.h. */
#include "base/core/vec.h"

#include <malloc.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LARGE_BYTES = 4 << 20
};

/* The advice covers the whole mapping, since realloc() has to copy one that is only partly
 * advised. */
void array_advise(void *array, size_t bytes)
{
    if (!array || bytes < LARGE_BYTES)
        return;
    size_t before = (uintptr_t)array % (size_t)sysconf(_SC_PAGESIZE);
    (void)madvise((char *)array - before, before + malloc_usable_size(array), MADV_HUGEPAGE);
}

static char *resize(void *array_address, size_t count, size_t item_size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, item_size, &bytes))
        return NULL;
    char *array;
    memcpy(&array, array_address, sizeof array);
    array = realloc(array, bytes ? bytes : 1);
    array_advise(array, bytes);
    if (array)
        memcpy(array_address, &array, sizeof array);
    return array;
}

bool vec_grow(void *array_address, size_t *capacity, size_t want, size_t item_size)
{
    size_t new_capacity = *capacity ? *capacity * 2 : 4;
    if (new_capacity < want)
        new_capacity = want;
    if (!resize(array_address, new_capacity, item_size))
        return false;
    *capacity = new_capacity;
    return true;
}

bool array_extend(void *array_address, size_t count, size_t new_count, size_t item_size)
{
    char *array = resize(array_address, new_count, item_size);
    if (array)
        memset(array + count * item_size, 0, (new_count - count) * item_size);
    return array != NULL;
}
