/* Shapes: all that the rules read of a task, with the filters and scores prepared for it.
 *
 * Two tasks share a shape when they have one spec and every selector in play says the same of
 * both. A label that no selector reads therefore costs nothing, and a new selector splits a shape
 * by giving some of its tasks another key. */
#ifndef SCHED_ENGINE_SHAPE_H
#define SCHED_ENGINE_SHAPE_H

#include "sched/engine/rule.h"

/* Exactly one of the three is set. */
struct input {
    const uint64_t *set;
    const struct node_values *values;
    const struct counter *counter;
};

struct shape {
    const struct spec *spec;
    const struct filter *filters;
    const struct score *scores;
    const struct input *inputs;
    size_t filter_count, score_count, input_count;
    size_t filter_input_count; /* filters read no input past this many */
    bool has_relative_filter, has_relative_score, has_slow_score, has_grants, takes_parts;
    bool reads_everything;
    bool is_bounded; /* every score that differs between nodes has a bound, over these: */
    const struct usage *axes;
    size_t axis_count;
    bool reads_tasks; /* some filter reads more of the bound tasks than their amounts */

    bool was_asked, too_many_buckets;
    uint64_t asked_at;    /* a position in the journal */
    uint64_t search_debt; /* what searching has lately cost beyond a ranking */
    struct table *ranking, *evictions;
};

/* The shape is lent until the next call, or until a node changes. The cluster must have a node. */
stow_status shape_of(struct cluster *cluster, task_id task, struct shape **out);

/* STOW_ENOMEM if the cache was spoiled while a shape was in use, which voids what it answered. */
static inline stow_status shape_check(const struct cluster *cluster)
{
    return cluster->cache.spoiled ? STOW_ENOMEM : STOW_OK;
}

enum steps {
    LOCAL_STEPS = 1,
    RELATIVE_STEPS = 2,
    ALL_STEPS = LOCAL_STEPS | RELATIVE_STEPS,
};

/* The lanes of `live` that pass the chosen filters. */
uint64_t shape_filter(const struct shape *shape, enum steps steps, const struct batch *batch,
                      uint64_t live);
/* Writes the sum of the local scores for whole lane groups. */
void shape_score(const struct shape *shape, const struct batch *batch, double *totals);
bool shape_fits(struct cluster *cluster, const struct shape *shape, node_id node);
/* What a task of this shape is handed on a node where it fits. */
stow_status shape_grants(struct cluster *cluster, const struct shape *shape, node_id node,
                         LIST(struct grant) *out);

#endif
