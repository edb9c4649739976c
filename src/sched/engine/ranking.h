/* A ranking remembers the best nodes of one task class between choices, so that a choice only has
 * to look at the nodes that changed. It holds the nodes that pass the local filters, divided into
 * buckets (see plugin.h), and knows the node with the best local score in each bucket. */
#ifndef SCHED_ENGINE_RANKING_H
#define SCHED_ENGINE_RANKING_H

#include "sched/engine/task_class.h"

/* Builds or updates the class's ranking, and puts the best node of each bucket in the workspace if
 * that node passes the relative filters. Leaves out the `blocked` nodes. Returns false if memory
 * runs out or the class needs too many buckets. */
bool ranking_find_candidates(struct cluster *cluster, struct task_class *class,
                             const node_id *blocked, size_t blocked_count);

/* Returns the most journal entries for which catching up is faster than a full scan. */
static inline uint64_t ranking_max_lag(const struct cluster *cluster,
                                       const struct task_class *class)
{
    return class->has_slow_score ? JOURNAL_LENGTH : cluster->node_count / 16 + 32;
}

#endif
