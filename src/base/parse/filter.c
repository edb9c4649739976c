/* Implements filter.h. */
#include "base/parse/filter.h"

const struct doc_filter *filter_find(const struct doc_filter *filter, const char *key,
                                     size_t length)
{
    for (const struct doc_filter *child = filter->children; child->key; child++)
        if (child->key_length == length ? bytes_equal(child->key, key, length)
                                        : child->key_length == ANY_KEY_LENGTH)
            return child;
    return NULL;
}

/* Some keys, such as those of annotations, may all differ. The cache is therefore emptied when it
 * is half full, and the common keys soon return. */
const struct doc_filter *filter_find_and_store(struct filter_cache *cache, struct filter_slot *slot,
                                               const struct doc_filter *filter, const char *key,
                                               size_t length)
{
    const struct doc_filter *child = filter_find(filter, key, length);
    *slot = (struct filter_slot){filter, child, (uint8_t)length};
    memcpy(slot->key, key, length);
    if (++cache->count == FILTER_CACHE_SLOTS / 2)
        memset(cache, 0, sizeof *cache);
    return child;
}
