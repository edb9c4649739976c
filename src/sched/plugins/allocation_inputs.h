/* The common part of the two allocation scores: the columns of the resources that they look at,
 * with the task's request for each. */
#ifndef SCHED_PLUGINS_ALLOCATION_INPUTS_H
#define SCHED_PLUGINS_ALLOCATION_INPUTS_H

#include "sched/plugins/plugins.h"

struct allocation_inputs {
    const struct allocation_settings *settings;
    bool requests_any;
    size_t count;
    struct usage_columns *usages; /* for each resource, the columns for all nodes */
    struct largest_amounts {
        const int64_t *capacity, *used;
    } largest[];
};

/* Looks up the resources in the plugin's struct allocation_settings. The task's amounts come from
 * the plugin's clause, or from its requests if the profile names no clause. Returns NULL when
 * memory runs out. */
const struct allocation_inputs *allocation_inputs_prepare(struct preparation *p);

/* Returns whether the block has enough nodes for the SIMD kernels to be faster, and all amounts are
 * small enough for them to be exact. */
static inline bool allocation_inputs_suit_kernels(const struct allocation_inputs *inputs,
                                                  const struct node_block *block)
{
    if (block->lanes <= 2)
        return false;
    int64_t all = 0;
    for (size_t i = 0; i < inputs->count; i++)
        all |= *inputs->largest[i].capacity | *inputs->largest[i].used | inputs->usages[i].request;
    return all < EXACT_AMOUNT_LIMIT;
}

/* Returns the usage on `node` with the task added, but at most the capacity. */
static inline int64_t usage_capped(const struct usage_columns *usage, node_id node)
{
    int64_t capacity = usage->capacity[node], used = usage->used[node];
    return used > capacity - usage->request ? capacity : used + usage->request;
}

#endif
