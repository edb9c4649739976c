/* Narrows a node's candidates down to victims as Nomad's preemptor does: by the distance between a
 * candidate's size and the resources that are needed.
 *
 * 1. If the task needs something other than amounts, such as a port, the fewest candidates that
 *    use it are evicted. The node is scored in that state.
 * 2. Candidates are shortlisted until the requests fit: the lowest priority first, and within one
 *    priority the nearest to what is still needed.
 * 3. Victims are taken from the shortlist until the requests fit, the farthest from the whole
 *    request first. The rest of the shortlist stays.
 *
 * This finds victims on every node where some set of victims would work. Nomad itself gives up on
 * some of those nodes, which nomad/scheduler/eviction.h predicts. */
#ifndef SCHED_PREEMPT_DISTANCE_H
#define SCHED_PREEMPT_DISTANCE_H

#include "sched/preempt/victims.h"

/* Returns the score for evicting these victims, which is added to the node's other scores. */
typedef double victims_score(const struct victim *victims, size_t count);

/* Narrows the search's candidates down to the victims, and sets its `local_scores` and `cost`. The
 * cost holds the sum of the node's local scores and `score`. The cluster is left unchanged. */
stow_status distance_choose(struct victim_search *search, node_id node, victims_score *score,
                            enum victim_outcome *out);

/* Returns one coordinate of a distance: the fraction of a needed amount that would be left after
 * evicting a task that frees `freed`. It is negative if the task frees more than is needed. */
static inline double distance_coordinate(int64_t needed, int64_t freed)
{
    return needed > 0 ? (double)(needed - freed) / (double)needed : 0;
}

#endif
