/* Implements arena.h as a list of blocks, of which the newest is being filled. */
#include "base/core/arena.h"

#include <stdint.h>
#include <stdlib.h>

enum {
    BLOCK_BYTES = 64 * 1024
};

struct arena_block {
    struct arena_block *older;
    size_t size;
    char data[];
};

void *arena_take_from_new_block(struct arena *arena, size_t size)
{
    /* A large request gets a block of its own, and the current block stays in use. */
    size_t block_size = size > BLOCK_BYTES / 4 ? size : BLOCK_BYTES;
    struct arena_block *block = malloc(sizeof *block + block_size);
    if (!block)
        return NULL;
    block->older = arena->blocks;
    block->size = block_size;
    arena->blocks = block;
    arena->bytes += block_size;
    if (block_size > size) {
        arena->next = block->data + size;
        arena->left = block_size - size;
    }
    return block->data;
}

void *arena_array(struct arena *arena, size_t count, size_t item_size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, item_size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    void *memory = arena_take(arena, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

void arena_reset(struct arena *arena)
{
    struct arena_block *kept = arena->blocks;
    if (!kept || kept->size != BLOCK_BYTES) {
        arena_free(arena);
        return;
    }
    arena->blocks = kept->older;
    arena_free(arena);
    kept->older = NULL;
    *arena = (struct arena){kept, kept->data, BLOCK_BYTES, BLOCK_BYTES};
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *older = arena->blocks->older;
        free(arena->blocks);
        arena->blocks = older;
    }
    *arena = (struct arena){0};
}
