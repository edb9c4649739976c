/* A priority queue whose entries are embedded in the structs that they order, so that any entry can
 * be removed in O(log n). A zeroed heap is empty, and a zeroed entry is in no heap. */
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
    /* Optional: a total order to use in place of `rank` and `order`. */
    bool (*precedes)(const struct heap_entry *a, const struct heap_entry *b);
};

/* Returns the struct that `entry` is embedded in, as its `member`. */
#define CONTAINER_OF(entry, type, member) ((type *)(void *)((char *)(entry)-offsetof(type, member)))

/* Adds an entry that is in no heap. Returns false if memory runs out. */
bool heap_add(struct heap *heap, struct heap_entry *entry, int64_t rank, uint64_t order);
/* Removes the entry from the heap that it is in, if any. */
void heap_remove(struct heap_entry *entry);
/* Moves an entry to its right place after the values that order it have changed. */
void heap_update(struct heap_entry *entry);

static inline struct heap_entry *heap_first(const struct heap *heap)
{
    return heap->count ? heap->at[0] : NULL;
}

#endif
