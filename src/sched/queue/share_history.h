/* Fair share over time. A queue's recent use of a resource is the mean of what it has had
 * allocated, where each moment weighs half as much after every half-life.
 *
 * Siblings then even out the sum of their present and their recent use, for their weights. That
 * decides their order, and their deserved amounts where those are derived. What is guaranteed or
 * configured as deserved comes first, whatever the history.
 *
 * The history goes by names, so it outlives queues, and can be loaded before they exist. It is off
 * while the tree's `history.half_life` is 0. */
#ifndef SCHED_QUEUE_SHARE_HISTORY_H
#define SCHED_QUEUE_SHARE_HISTORY_H

#include "sched/queue/tree.h"

struct recent_use {
    const char *resource;
    double amount;
};

struct recent_uses {
    struct recent_use *at;
    size_t count, capacity;
};

/* Returns whether the history affects scheduling. Another scheduler knows nothing of it. */
static inline bool share_history_applies(const struct queue_tree *tree)
{
    return tree->history.half_life && (!tree->policy.emulation || tree->ignores_emulation);
}

/* Lets time pass, during which the queues have used what they use now. */
stow_status share_history_advance(struct queue_tree *tree, double seconds);
/* Adds to the recent use of a queue. Both names are atoms. */
stow_status share_history_add(struct queue_tree *tree, const char *queue, struct recent_use use);
/* Forgets all recent use. */
void share_history_clear(struct queue_tree *tree);
/* Marks the history's atoms, for cluster_collect(). */
void share_history_mark(const struct queue_tree *tree);

/* Returns the queue's recent use of a resource. */
double share_history_use(const struct queue_tree *tree, const struct queue *queue,
                         int64_t resource);
/* Returns what that use is judged against: the queue's part of a resource, among the siblings that
 * want it or have used it. */
double share_history_fair_amount(const struct queue_tree *tree, const struct queue *queue,
                                 int64_t resource);
/* Returns a number that orders sibling queues, the lowest first. It is negative for a queue that
 * has less than it is guaranteed, or is configured to deserve. */
double share_history_rank(const struct queue_tree *tree, const struct queue *queue);
/* Asks for a round once the history may have changed the deserved amounts. */
void share_history_wake(struct queue_tree *tree);

#endif
