/* A score that is a fixed number for each node, as a share of the highest among feasible nodes. */
#ifndef SCHED_PLUGINS_NORMALIZED_SCORE_H
#define SCHED_PLUGINS_NORMALIZED_SCORE_H

#include "sched/engine/plugin.h"

/* Scores 100 * value / highest, rounded down; if `reversed`, 100 less that. */
void add_normalized_score(struct preparation *p, const struct node_values *values, bool reversed);

/* Rounds toward zero, for values within 2^63. Faster than trunc() where that is a call. */
static inline double whole_part(double value)
{
    return (double)(int64_t)value;
}

#endif
