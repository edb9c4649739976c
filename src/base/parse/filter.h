/* Finds what a doc_filter says about a key. A dump has tens of millions of keys, but only a few
 * hundred different ones, so a parser remembers the answers in a cache. */
#ifndef BASE_PARSE_FILTER_H
#define BASE_PARSE_FILTER_H

#include "base/core/bytes.h"
#include "base/parse/doc.h"

/* A child of a filter that matches every key, for a map whose keys are names. It must come last. */
#define ANY_KEY_LENGTH UINT32_MAX
#define UNDER_EACH_KEY_ONLY(children)                                                              \
    {                                                                                              \
        "", ANY_KEY_LENGTH, false, KEEPS_NOTHING, children                                         \
    }

enum {
    FILTER_CACHE_BITS = 10,
    FILTER_CACHE_SLOTS = 1 << FILTER_CACHE_BITS,
};

struct filter_slot {
    const struct doc_filter *filter, *child;
    uint8_t key_length;
    char key[47];
};

/* A hash table with linear probing. A zeroed one is empty. */
struct filter_cache {
    struct filter_slot slots[FILTER_CACHE_SLOTS];
    size_t count;
};

/* Returns the child of `filter` that lists the key, or NULL. `filter` must have children. */
const struct doc_filter *filter_find(const struct doc_filter *filter, const char *key,
                                     size_t length);
/* Does the same, and stores the result in `slot`, which is empty. */
const struct doc_filter *filter_find_and_store(struct filter_cache *cache, struct filter_slot *slot,
                                               const struct doc_filter *filter, const char *key,
                                               size_t length);

/* Returns what filter_find() does. `cache` may be NULL. Equal keys must have equal hashes. */
static inline const struct doc_filter *filter_find_cached(struct filter_cache *cache,
                                                          const struct doc_filter *filter,
                                                          const char *key, size_t length,
                                                          uint64_t hash)
{
    if (!cache || length > sizeof cache->slots->key)
        return filter_find(filter, key, length);
    size_t i = (hash >> (64 - FILTER_CACHE_BITS)) + (uintptr_t)filter / sizeof *filter;
    for (;; i++) {
        struct filter_slot *slot = &cache->slots[i % FILTER_CACHE_SLOTS];
        if (slot->filter == filter && slot->key_length == length &&
            bytes_equal(slot->key, key, length))
            return slot->child;
        if (!slot->filter)
            return filter_find_and_store(cache, slot, filter, key, length);
    }
}

/* Returns what `filter` keeps of a key for which filter_find() returned `child`. */
static inline enum keeping filter_keeps(const struct doc_filter *filter,
                                        const struct doc_filter *child)
{
    return !child ? filter->unlisted : child->drop ? KEEPS_NOTHING : KEEPS_ALL;
}

#endif
