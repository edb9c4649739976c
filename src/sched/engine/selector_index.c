/* Implements the selector index as a map from each label to the selectors that are anchored on
 * it. */
#include "sched/engine/selector_index.h"

#include "base/core/error.h"
#include "sched/engine/anchor.h"

#include <string.h>

/* Returns how many selectors a label's list would have with one more. As the cost of an anchor,
 * this avoids labels that many selectors share. */
static size_t count_with_one_more(const void *list)
{
    return 1 + (list ? ((const struct selector_list *)list)->count : 0);
}

static bool add_under_label(struct selector_index *index, const struct label *label,
                            struct selector_entry entry)
{
    struct selector_list *list = map_get(&index->by_label, label);
    if (!list) {
        list = calloc(1, sizeof *list);
        if (!list || !map_put(&index->by_label, label, list)) {
            free(list);
            return false;
        }
    }
    return vec_push(list, entry);
}

static void find_plain_labels(struct selector_entry *entry)
{
    size_t count = 0;
    EACH (i, entry->selector) {
        const struct requirement *requirement = entry->selector[i];
        if (requirement->test != TEST_IN || list_count(requirement->labels) != 1)
            return;
        if (requirement == entry->anchor)
            continue;
        if (count == COUNT_OF(entry->others))
            return;
        entry->others[count++] = requirement->labels[0];
    }
    entry->is_plain = true;
}

bool selector_index_add(struct selector_index *index, selector added, void *owner)
{
    struct selector_entry entry = {
        added, anchor_choose(added, &index->by_label, count_with_one_more).requirement, owner};
    if (!entry.anchor)
        return vec_push(&index->unanchored, entry);
    find_plain_labels(&entry);
    EACH (i, entry.anchor->labels) {
        if (!add_under_label(index, entry.anchor->labels[i], entry)) {
            selector_index_remove(index, added, owner);
            return false;
        }
    }
    return true;
}

static void remove_owner(struct selector_list *list, const void *owner)
{
    EACH_IN (i, list) {
        if (list->at[i].owner == owner) {
            list->at[i] = list->at[--list->count];
            return;
        }
    }
}

void selector_index_remove(struct selector_index *index, selector removed, const void *owner)
{
    remove_owner(&index->unanchored, owner);
    EACH (i, removed) {
        EACH (j, removed[i]->labels) {
            const struct label *label = removed[i]->labels[j];
            struct selector_list *list = map_get(&index->by_label, label);
            if (!list)
                continue;
            remove_owner(list, owner);
            if (!list->count) {
                free(list->at);
                free(list);
                map_remove(&index->by_label, MAP_KEY(label));
            }
        }
    }
}

static bool matches_beyond_anchor(const struct selector_entry *entry, label_list labels, size_t hit)
{
    if (entry->is_plain) {
        for (size_t i = 0; i < COUNT_OF(entry->others) && entry->others[i]; i++)
            if (!list_has(labels, entry->others[i]))
                return false;
        return true;
    }
    /* If several labels match the anchor, report the selector only for the first of them. */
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
    if (!index->by_label.count)
        return;
    EACH (i, labels)
        __builtin_prefetch(&index->by_label.slots[map_home(&index->by_label, MAP_KEY(labels[i]))]);
    EACH (i, labels) {
        const struct selector_list *list = map_get(&index->by_label, labels[i]);
        for (size_t j = 0; list && j < list->count; j++)
            if (matches_beyond_anchor(&list->at[j], labels, i))
                visit(list->at[j].owner, context);
    }
}

void selector_index_free(struct selector_index *index)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&index->by_label, &cursor));) {
        struct selector_list *list = slot->pointer;
        free(list->at);
        free(list);
    }
    map_free(&index->by_label);
    vec_free(&index->unanchored);
}
