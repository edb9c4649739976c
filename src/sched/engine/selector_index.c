#include "sched/engine/selector_index.h"

#include <string.h>

/* Choosing the least crowded shelves steers away from labels that many selectors share. */
static const struct requirement *choose_anchor(const struct selector_index *index, selector from)
{
    const struct requirement *best = NULL;
    size_t least = SIZE_MAX;
    EACH (i, from) {
        if (from[i]->test != TEST_IN)
            continue;
        size_t crowd = 0;
        EACH (j, from[i]->labels) {
            const struct selector_shelf *shelf = map_get(&index->shelves, from[i]->labels[j]);
            crowd += 1 + (shelf ? shelf->count : 0);
        }
        if (crowd < least) {
            least = crowd;
            best = from[i];
        }
    }
    return best;
}

static bool shelve(struct selector_index *index, const struct label *label,
                   struct selector_entry entry)
{
    struct selector_shelf *shelf = map_get(&index->shelves, label);
    if (!shelf) {
        shelf = calloc(1, sizeof *shelf);
        if (!shelf || !map_put(&index->shelves, label, shelf)) {
            free(shelf);
            return false;
        }
    }
    return vec_push(shelf, entry);
}

bool selector_index_add(struct selector_index *index, selector added, void *owner)
{
    struct selector_entry entry = {added, choose_anchor(index, added), owner};
    if (!entry.anchor)
        return vec_push(&index->unanchored, entry);
    EACH (i, entry.anchor->labels) {
        if (!shelve(index, entry.anchor->labels[i], entry)) {
            selector_index_remove(index, added, owner);
            return false;
        }
    }
    return true;
}

static void unshelve(struct selector_shelf *shelf, const void *owner)
{
    EACH_IN (i, shelf) {
        if (shelf->at[i].owner == owner) {
            shelf->at[i] = shelf->at[--shelf->count];
            return;
        }
    }
}

void selector_index_remove(struct selector_index *index, selector removed, const void *owner)
{
    unshelve(&index->unanchored, owner);
    EACH (i, removed) {
        EACH (j, removed[i]->labels) {
            const struct label *label = removed[i]->labels[j];
            struct selector_shelf *shelf = map_get(&index->shelves, label);
            if (!shelf)
                continue;
            unshelve(shelf, owner);
            if (!shelf->count) {
                free(shelf->at);
                free(shelf);
                map_remove(&index->shelves, MAP_KEY(label));
            }
        }
    }
}

static bool matches_beyond_anchor(const struct selector_entry *entry, label_list labels, size_t hit)
{
    /* With several values for the anchor's key, only the first that is listed reports. */
    if (list_count(entry->anchor->labels) > 1)
        for (size_t i = 0; i < hit; i++)
            if (list_has(entry->anchor->labels, labels[i]))
                return false;
    EACH (i, entry->selector)
        if (entry->selector[i] != entry->anchor && !requirement_holds(entry->selector[i], labels))
            return false;
    return true;
}

void selector_index_visit(const struct selector_index *index, label_list labels,
                          selector_visitor *visit, void *context)
{
    EACH_IN (i, &index->unanchored)
        if (selector_matches(index->unanchored.at[i].selector, labels))
            visit(index->unanchored.at[i].owner, context);
    if (!index->shelves.count)
        return;
    EACH (i, labels) {
        const struct selector_shelf *shelf = map_get(&index->shelves, labels[i]);
        for (size_t j = 0; shelf && j < shelf->count; j++)
            if (matches_beyond_anchor(&shelf->at[j], labels, i))
                visit(shelf->at[j].owner, context);
    }
}

void selector_index_free(struct selector_index *index)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&index->shelves, &cursor));) {
        struct selector_shelf *shelf = slot->pointer;
        free(shelf->at);
        free(shelf);
    }
    map_free(&index->shelves);
    vec_free(&index->unanchored);
}
