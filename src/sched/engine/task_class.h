/* Shapes: all that the rules read of a task, with the filters and scores prepared for it.
 *
 * Two tasks share a shape when they have one spec and every selector in play says the same of
 * both. A label that no selector reads therefore costs nothing, and a new selector splits a shape
 * by giving some of its tasks another key. */
#ifndef SCHED_ENGINE_TASK_CLASS_H
#define SCHED_ENGINE_TASK_CLASS_H

#include "sched/engine/plugin.h"

/* Exactly one of the three is set. */
struct node_input {
    const uint64_t *set;
    const struct node_values *values;
    const struct counter *counter;
};

struct task_class {
    const struct spec *spec;
    const struct filter *filters;
    const struct score *scores;
    const struct node_input *inputs;
    size_t filter_count, score_count, input_count;
    size_t filter_input_count; /* filters read no input past this many */
    bool has_relative_filter, has_relative_score, has_slow_score, has_grants, has_node_grants;
    bool reads_everything;
    bool is_bounded; /* every score that differs between nodes has a bound, over these: */
    const struct usage_columns *axes;
    size_t axis_count;
    bool reads_tasks; /* some filter reads more of the bound tasks than their amounts */

    bool was_used, too_many_buckets;
    uint64_t last_used_at; /* a position in the journal */
    uint64_t search_debt;  /* what searching has lately cost beyond a ranking */
    struct cache_table *ranking, *eviction_costs;
};

/* The shape is lent until the next call, or until a node changes. The cluster must have a node. */
stow_status task_class_of(struct cluster *cluster, task_id task, struct task_class **out);

/* STOW_ENOMEM if the cache was spoiled while a shape was in use, which voids what it answered. */
static inline stow_status cache_status(const struct cluster *cluster)
{
    return cluster->cache.is_invalid ? STOW_ENOMEM : STOW_OK;
}

enum filter_kinds {
    LOCAL_FILTERS = 1,
    RELATIVE_FILTERS = 2,
    ALL_FILTERS = LOCAL_FILTERS | RELATIVE_FILTERS,
};

/* The lanes of `live` that pass the chosen filters. */
uint64_t task_class_filter(const struct task_class *class, enum filter_kinds steps,
                           const struct node_block *batch, uint64_t live);
/* Writes the sum of the local scores for whole lane groups. */
void task_class_score(const struct task_class *class, const struct node_block *batch,
                      double *totals);
bool task_class_fits(struct cluster *cluster, const struct task_class *class, node_id node);
/* What a task of this shape is handed on a node where it fits. */
stow_status task_class_grants(struct cluster *cluster, const struct task_class *class, node_id node,
                              LIST(struct grant) *out);

#endif
