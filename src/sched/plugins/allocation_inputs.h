/* The resources that a score looks at, with the task's share of each. */
#ifndef SCHED_PLUGINS_ALLOCATION_INPUTS_H
#define SCHED_PLUGINS_ALLOCATION_INPUTS_H

#include "sched/plugins/plugins.h"

struct sizing {
    const struct allocation_settings *settings;
    bool asks_for_any;
    size_t count;
    struct allocation_input {
        struct usage_columns usage; /* whole columns */
        const int64_t *largest_capacity, *largest_used;
        size_t axis;
    } resources[];
};

/* The task's share is its clause, or its requests if the profile names none. NULL when memory runs
 * out. */
const struct sizing *allocation_inputs_prepare(struct preparation *p);

/* Whether all amounts are small enough for the kernels. */
static inline bool allocation_inputs_suit_kernels(const struct sizing *sizing)
{
    int64_t all = 0;
    EACH_OF (const struct allocation_input, r, sizing->resources, sizing->count)
        all |= *r->largest_capacity | *r->largest_used | r->usage.request;
    return all < EXACT_AMOUNT_LIMIT;
}

/* What would be used on `node`, at most its capacity. */
static inline int64_t usage_capped(const struct usage_columns *usage, node_id node)
{
    int64_t capacity = usage->capacity[node], used = usage->used[node];
    return used > capacity - usage->request ? capacity : used + usage->request;
}

#endif
