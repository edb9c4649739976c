/* A heap whose ranks are times on the loop's clock. */
#ifndef KUBE_SCHEDULER_TIMER_HEAP_H
#define KUBE_SCHEDULER_TIMER_HEAP_H

#include "base/core/heap.h"
#include "kube/client/loop.h"

/* Takes the entry from whichever heap it was in. Entries that are due together keep `order`. */
static inline void timer_heap_put(struct heap *agenda, struct heap_entry *entry, double time,
                                  uint64_t order)
{
    heap_remove(entry);
    must_hold(heap_add(agenda, entry, (int64_t)(time * 1e6), order));
}

/* The first entry, if its time has come. If not, the loop wakes for it. */
static inline struct heap_entry *timer_heap_due(const struct heap *agenda, struct loop *loop)
{
    struct heap_entry *first = heap_first(agenda);
    return first && loop_is_due(loop, (double)first->rank / 1e6) ? first : NULL;
}

#endif
