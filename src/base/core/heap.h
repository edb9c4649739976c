/* A priority queue of entries that their owners embed, so that any can leave in O(log n).
 * All zeros is an empty heap, and an entry that is in none. */
#ifndef BASE_CORE_HEAP_H
#define BASE_CORE_HEAP_H

#include "base/core/vec.h"

#include <stdint.h>

/* The lowest rank comes first, and among equals the lowest order. */
struct heap_entry {
    int64_t rank;
    uint64_t order;
    struct heap *heap;
    size_t index;
};

struct heap {
    struct heap_entry **at;
    size_t count, capacity;
    /* Optional: a total order, in place of rank and order. */
    bool (*precedes)(const struct heap_entry *a, const struct heap_entry *b);
};

#define CONTAINER_OF(entry, type, member) ((type *)(void *)((char *)(entry)-offsetof(type, member)))

/* `entry` is in no heap. False when memory runs out. */
bool heap_add(struct heap *heap, struct heap_entry *entry, int64_t rank, uint64_t order);
/* From whichever heap it is in, if any. */
void heap_remove(struct heap_entry *entry);
/* Call after what orders an entry that is in a heap has changed. */
void heap_update(struct heap_entry *entry);

static inline struct heap_entry *heap_first(const struct heap *heap)
{
    return heap->count ? heap->at[0] : NULL;
}

#endif
