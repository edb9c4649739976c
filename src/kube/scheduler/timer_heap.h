/* Uses a heap as a set of timers. An entry's rank is a time on the loop's clock, in
 * microseconds. */
#ifndef KUBE_SCHEDULER_TIMER_HEAP_H
#define KUBE_SCHEDULER_TIMER_HEAP_H

#include "base/core/heap.h"
#include "kube/client/loop.h"

/* Moves the entry into `heap`, to be due at `time`. `order` breaks ties. */
static inline void timer_heap_put(struct heap *heap, struct heap_entry *entry, double time,
                                  uint64_t order)
{
    heap_remove(entry);
    must_have_memory(heap_add(heap, entry, (int64_t)(time * 1e6), order));
}

/* Returns the first entry if it is due. Otherwise returns NULL, and the loop wakes when it is
 * due. */
static inline struct heap_entry *timer_heap_due(const struct heap *heap, struct loop *loop)
{
    struct heap_entry *first = heap_first(heap);
    return first && loop_is_due(loop, (double)first->rank / 1e6) ? first : NULL;
}

#endif
