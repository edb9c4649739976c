/* Implements keys.h. Every map is searched for repeated keys and most maps are small, so only a
 * large one is sorted for that search. */
#include "base/parse/keys.h"

#include "base/core/bytes.h"
#include "base/util/must.h"

const char merge_key[] = "<<";

static int compare_keys(const struct doc *a, const struct doc *b)
{
    if (a->key_length != b->key_length)
        return ORDER(a->key_length, b->key_length);
    return memcmp(a->key, b->key, a->key_length);
}

struct ranked_child {
    struct doc *node;
    size_t position;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked_child *a = left, *b = right;
    int order = compare_keys(a->node, b->node);
    return order ? order : ORDER(a->position, b->position);
}

/* Returns the children sorted by key, and in their original order where keys are equal. */
static struct ranked_child *sorted_children(const struct doc *map)
{
    struct ranked_child *sorted = must_array(map->length, struct ranked_child);
    size_t count = 0;
    for (struct doc *child = map->first; child; child = child->next, count++)
        sorted[count] = (struct ranked_child){child, count};
    qsort(sorted, count, sizeof *sorted, compare_ranked);
    return sorted;
}

const struct doc *keys_find_repeat(const struct doc *map)
{
    const struct doc *found = NULL;
    if (map->length <= 32) {
        for (const struct doc *a = map->first; a; a = a->next)
            for (const struct doc *b = a->next; b; b = b->next)
                if (a->key_length == b->key_length && bytes_equal(a->key, b->key, a->key_length))
                    return b;
        return NULL;
    }
    struct ranked_child *sorted = sorted_children(map);
    for (size_t i = 1; i < map->length && !found; i++)
        if (!compare_keys(sorted[i - 1].node, sorted[i].node))
            found = sorted[i].node;
    free(sorted);
    return found;
}

void keys_keep_last(struct doc *map)
{
    struct ranked_child *sorted = sorted_children(map);
    for (size_t i = 1; i < map->length; i++)
        if (!compare_keys(sorted[i - 1].node, sorted[i].node))
            sorted[i - 1].node->key = NULL;
    free(sorted);
    for (struct doc **link = &map->first; *link;) {
        if ((*link)->key) {
            link = &(*link)->next;
        } else {
            *link = (*link)->next;
            map->length--;
        }
    }
}

/* Inserts the entries of `source` at `place`. */
static void insert_entries(struct doc *map, struct doc **place, struct doc *source)
{
    struct doc **end = &source->first;
    while (*end)
        end = &(*end)->next;
    *end = *place;
    *place = source->first;
    map->length += source->length;
}

bool keys_expand_merges(struct doc *map, bool own_keys_win)
{
    for (struct doc **link = &map->first; *link;) {
        struct doc *merge = *link;
        if (merge->key != merge_key) {
            link = &merge->next;
            continue;
        }
        *link = merge->next;
        merge->next = NULL;
        map->length--;
        for (struct doc *source = merge->type == DOC_LIST ? merge->first : merge; source;
             source = source->next) {
            if (source->type != DOC_MAP)
                return false;
            insert_entries(map, own_keys_win ? &map->first : link, source);
        }
    }
    return true;
}
