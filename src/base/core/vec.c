#include "base/core/vec.h"

#include <malloc.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LARGE_BYTES = 4 << 20
};

/* All of its mapping, since realloc() would have to copy one that is advised in part. */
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

bool vec_grow(void *array_address, size_t *room, size_t want, size_t item_size)
{
    size_t new_room = *room ? *room * 2 : 4;
    if (new_room < want)
        new_room = want;
    if (!resize(array_address, new_room, item_size))
        return false;
    *room = new_room;
    return true;
}

bool array_extend(void *array_address, size_t count, size_t new_count, size_t item_size)
{
    char *array = resize(array_address, new_count, item_size);
    if (array)
        memset(array + count * item_size, 0, (new_count - count) * item_size);
    return array != NULL;
}
