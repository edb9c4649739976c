/* An arena allocates memory for data that is all freed at once. A zeroed arena is empty. */
#ifndef BASE_CORE_ARENA_H
#define BASE_CORE_ARENA_H

#include <stddef.h>
#include <string.h>

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
    size_t bytes; /* the total size of the blocks, used or not */
};

void *arena_take_from_new_block(struct arena *arena, size_t size);

/* Returns uninitialised memory aligned to 8 bytes, or NULL if memory runs out. */
static inline void *arena_take(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size >= arena->left)
        return arena_take_from_new_block(arena, size);
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

/* Returns a zeroed array, or NULL if memory runs out. */
void *arena_array(struct arena *arena, size_t count, size_t item_size);

/* Frees everything that was allocated, but keeps one block to use again. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);

#endif
