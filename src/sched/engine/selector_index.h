/* Finds the selectors that match a list of labels, without trying all of them.
 *
 * Each selector is stored under the labels of one of its TEST_IN requirements, which is called its
 * anchor. Only selectors with no such requirement are tried against every list. An index that is
 * all zeros is empty. */
#ifndef SCHED_ENGINE_SELECTOR_INDEX_H
#define SCHED_ENGINE_SELECTOR_INDEX_H

#include "base/core/map.h"
#include "sched/engine/label.h"

struct selector_entry {
    selector selector;
    const struct requirement *anchor;
    /* The caller's object, which is passed to the visitor. */
    void *owner;
    /* Most selectors only ask for a few labels. Then `is_plain` is set and `others` has all but the
     * anchor's, so that matching need not read the selector. */
    const struct label *others[3];
    bool is_plain;
};

struct selector_list {
    struct selector_entry *at;
    size_t count, capacity;
};

struct selector_index {
    struct map by_label; /* label -> struct selector_list */
    struct selector_list unanchored;
};

typedef void selector_visitor(void *owner, void *context);

/* Adds a selector. Each owner may be added only once. Returns false, and changes nothing, when
 * memory runs out. */
bool selector_index_add(struct selector_index *index, selector added, void *owner);
void selector_index_remove(struct selector_index *index, selector removed, const void *owner);
/* Calls `visit` once for each selector that matches, in an order that depends only on the earlier
 * calls and not on addresses. */
void selector_index_visit(const struct selector_index *index, label_list labels,
                          selector_visitor *visit, void *context);
void selector_index_free(struct selector_index *index);

#endif
