/* A shape's standing answer: its locally feasible nodes, by bucket, best first. */
#ifndef SCHED_ENGINE_RANKING_H
#define SCHED_ENGINE_RANKING_H

#include "sched/engine/task_class.h"

/* Brings the shape's ranking up to date, building it if need be, and puts in the workspace the
 * best node of each bucket that passes the relative filters. `barred` nodes are left out.
 * Returns false if the shape cannot be ranked, for want of memory or for too many buckets. */
bool ranking_find_candidates(struct cluster *cluster, struct task_class *class,
                             const node_id *barred, size_t barred_count);

/* Up to how many journal entries catching up beats a pass. */
static inline uint64_t ranking_max_lag(const struct cluster *cluster,
                                       const struct task_class *class)
{
    return class->has_slow_score ? JOURNAL_LENGTH : cluster->node_count / 16 + 32;
}

#endif
