/* A sparse node set stores only the 64-bit words that have a member, so its size depends on its
 * members and not on the size of the cluster. A zeroed set is empty. */
#ifndef SCHED_ENGINE_SPARSE_NODESET_H
#define SCHED_ENGINE_SPARSE_NODESET_H

#include "base/core/bits.h"
#include "base/core/map.h"
#include "sched/engine/model.h"

struct sparse_nodeset {
    struct map words; /* the block's index plus one -> its word, which is never 0 */
};

/* Returns the members among the 64 nodes of one block. */
static inline uint64_t sparse_nodeset_word(const struct sparse_nodeset *set, size_t block_index)
{
    const struct map_slot *slot = map_find(&set->words, block_index + 1);
    return slot ? (uint64_t)slot->number : 0;
}

static inline bool sparse_nodeset_has(const struct sparse_nodeset *set, node_id node)
{
    return sparse_nodeset_word(set, node / 64) & BIT(node);
}

/* Iterates in no fixed order: returns the next word, and writes the id of its lowest bit to
 * `first`. Returns 0 at the end. `*cursor` starts at 0. */
static inline uint64_t sparse_nodeset_next(const struct sparse_nodeset *set, size_t *cursor,
                                           node_id *first)
{
    const struct map_slot *slot = map_next(&set->words, cursor);
    *first = slot ? (node_id)(slot->key - 1) * 64 : NO_NODE;
    return slot ? (uint64_t)slot->number : 0;
}

/* Returns false when memory runs out. */
static inline bool sparse_nodeset_add(struct sparse_nodeset *set, node_id node)
{
    struct map_slot *slot = map_slot(&set->words, node / 64 + 1);
    if (slot)
        slot->number |= (int64_t)BIT(node);
    return slot != NULL;
}

static inline void sparse_nodeset_remove(struct sparse_nodeset *set, node_id node)
{
    struct map_slot *slot = map_find(&set->words, node / 64 + 1);
    if (slot && !(slot->number &= (int64_t)~BIT(node)))
        map_remove(&set->words, slot->key);
}

static inline void sparse_nodeset_free(struct sparse_nodeset *set)
{
    map_free(&set->words);
}

#endif
