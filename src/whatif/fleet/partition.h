/* Disjoint sets of the numbers below some count. Each set is known by one of its members. */
#ifndef WHATIF_FLEET_PARTITION_H
#define WHATIF_FLEET_PARTITION_H

#include "base/util/must.h"

/* Puts each number in a set of its own. The caller frees the result. */
static inline uint32_t *partition_create(size_t count)
{
    uint32_t *parents = must_array(count, uint32_t);
    for (uint32_t i = 0; i < count; i++)
        parents[i] = i;
    return parents;
}

static inline uint32_t partition_find(uint32_t *parents, uint32_t member)
{
    while (parents[member] != member)
        member = parents[member] = parents[parents[member]];
    return member;
}

static inline void partition_join(uint32_t *parents, uint32_t first, uint32_t second)
{
    uint32_t root = partition_find(parents, first);
    parents[partition_find(parents, second)] = root;
}

#endif
