/* Finds the selectors that match a list of labels without trying them all.
 *
 * Each selector is filed under the labels of one of its TEST_IN requirements, its anchor. Only
 * selectors that have none are tried against everything. All zeros is an empty index. */
#ifndef SCHED_ENGINE_SELECTOR_INDEX_H
#define SCHED_ENGINE_SELECTOR_INDEX_H

#include "base/core/map.h"
#include "sched/engine/label.h"

struct selector_entry {
    selector selector;
    const struct requirement *anchor;
    void *owner;
};

struct selector_shelf {
    struct selector_entry *at;
    size_t count, capacity;
};

struct selector_index {
    struct map shelves; /* label -> struct selector_shelf */
    struct selector_shelf unanchored;
};

typedef void selector_visitor(void *owner, void *context);

/* Changes nothing when it fails. An owner is added once. */
bool selector_index_add(struct selector_index *index, selector added, void *owner);
void selector_index_remove(struct selector_index *index, selector removed, const void *owner);
/* Calls `visit` once for each match, in an order that depends only on the calls made so far. */
void selector_index_visit(const struct selector_index *index, label_list labels,
                          selector_visitor *visit, void *context);
void selector_index_free(struct selector_index *index);

#endif
