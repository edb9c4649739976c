/* Wrappers for calls that fail only when memory runs out. They then print a message and exit, so
 * the program uses them and the library never does. */
#ifndef BASE_UTIL_MUST_H
#define BASE_UTIL_MUST_H

#include "base/core/arena.h"
#include "base/core/error.h"
#include "base/core/map.h"
#include "base/core/vec.h"

#include <assert.h>

_Noreturn void out_of_memory(void);

/* Exits as out of memory if `ok` is false. */
static inline void must_have_memory(bool ok)
{
    if (!ok)
        out_of_memory();
}

/* Returns the result of an allocation, which is then never NULL. */
static inline void *must(void *memory)
{
    must_have_memory(memory != NULL);
    return memory;
}

/* Checks a library call that can fail for no other reason. */
static inline void must_succeed(stow_status status)
{
    must_have_memory(status == STOW_OK);
}

static inline struct map_slot *must_slot(struct map *map, const void *key)
{
    return must(map_slot(map, MAP_KEY(key)));
}

/* Returns a copy of `length` bytes, with a NUL after them. */
static inline char *must_copy(struct arena *arena, const char *bytes, size_t length)
{
    char *copy = must(arena_take(arena, length + 1));
    memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

/* Returns a zeroed array, which has one extra item so that its size is never 0. */
static inline void *must_items(size_t count, size_t item_size)
{
    must_have_memory(count < SIZE_MAX);
    return must(calloc(count + 1, item_size));
}

#define must_push(v, ...) must_have_memory(vec_push(v, __VA_ARGS__))
/* Returns the index of the key's row in the vector `v`, and appends the row if the key is new.
 * `map` remembers the indexes. */
#define must_row(map, key, v, ...)                                                                 \
    __extension__({                                                                                \
        struct map_slot *row_slot = must_slot(map, key);                                           \
        if (!row_slot->number) {                                                                   \
            must_push(v, __VA_ARGS__);                                                             \
            row_slot->number = (int64_t)(v)->count;                                                \
        }                                                                                          \
        assert((v)->at);                                                                           \
        (size_t) row_slot->number - 1;                                                             \
    })
/* Returns one zeroed object. */
#define must_new(type) ((type *)must(calloc(1, sizeof(type))))
#define must_array(count, type) ((type *)must_items((size_t)(count), sizeof(type)))

#endif
