#include "base/vec.h"

#include <string.h>

static char *resize(void *array_address, size_t count, size_t item_size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, item_size, &bytes))
        return NULL;
    char *array;
    memcpy(&array, array_address, sizeof array);
    array = realloc(array, bytes ? bytes : 1);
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
