/* Implements heap.h as a binary heap. */
#include "base/core/heap.h"

enum {
    CACHED_ENTRIES = 512 /* the top of a heap is always in the processor's cache */
};

static bool precedes(const struct heap *heap, const struct heap_entry *a,
                     const struct heap_entry *b)
{
    if (heap->precedes)
        return heap->precedes(a, b);
    return a->rank != b->rank ? a->rank < b->rank : a->order < b->order;
}

static void put(struct heap *heap, size_t index, struct heap_entry *entry)
{
    heap->at[index] = entry;
    entry->index = index;
}

static inline size_t first_child(const struct heap *heap, size_t index)
{
    size_t left = 2 * index + 1, below = 2 * left + 1;
    for (size_t i = below; below >= CACHED_ENTRIES && i < below + 4 && i < heap->count; i++) {
        __builtin_prefetch(heap->at[i]);
        __builtin_prefetch((const char *)heap->at[i] + 64); /* the enclosing struct's key */
    }
    return left + (left + 1 < heap->count && precedes(heap, heap->at[left + 1], heap->at[left]));
}

/* Moves the hole at `index` to where `entry` belongs, and fills it. An entry that moves down at all
 * usually moves far, so the hole goes to the bottom and then back up, which takes half the
 * comparisons. */
static void sift(struct heap *heap, size_t index, struct heap_entry *entry)
{
    size_t child = first_child(heap, index);
    if (child < heap->count && precedes(heap, heap->at[child], entry))
        for (; child < heap->count; index = child, child = first_child(heap, index))
            put(heap, index, heap->at[child]);
    for (; index && precedes(heap, entry, heap->at[(index - 1) / 2]); index = (index - 1) / 2)
        put(heap, index, heap->at[(index - 1) / 2]);
    put(heap, index, entry);
}

bool heap_add(struct heap *heap, struct heap_entry *entry, int64_t rank, uint64_t order)
{
    if (!vec_push(heap, entry))
        return false;
    *entry = (struct heap_entry){rank, order, heap};
    sift(heap, heap->count - 1, entry);
    return true;
}

void heap_remove(struct heap_entry *entry)
{
    struct heap *heap = entry->heap;
    if (!heap)
        return;
    struct heap_entry *last = heap->at[--heap->count];
    if (last != entry)
        sift(heap, entry->index, last);
    entry->heap = NULL;
}

void heap_update(struct heap_entry *entry)
{
    sift(entry->heap, entry->index, entry);
}
