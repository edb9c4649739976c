/* A helper for scores that give each node a fixed number, and scale it by the highest number among
 * the feasible nodes, as kube-scheduler's DefaultNormalizeScore does. */
#ifndef SCHED_PLUGINS_NORMALIZED_SCORE_H
#define SCHED_PLUGINS_NORMALIZED_SCORE_H

#include "sched/engine/plugin.h"

/* Adds a score of 100 * value / highest, rounded down, or 100 minus that if `reversed`. */
void add_normalized_score(struct preparation *p, const struct node_values *values, bool reversed);

/* Rounds a value within 2^63 toward zero. This is faster than trunc() where that is a library
 * call. */
static inline double whole_part(double value)
{
    return (double)(int64_t)value;
}

#endif
