/* The one preemption: where a task that fits nowhere could go if lesser tasks left. Who may be
 * evicted, their order and the choice of node are its profile's (engine/eviction.h). */
#ifndef SHARE_PREEMPT_H
#define SHARE_PREEMPT_H

#include "share/victims.h"

struct preemption {
    node_id node; /* NO_NODE if no eviction helps */
    VEC(task_id) victims;
};

/* Finds the cheapest of all nodes, and changes nothing but the cache. If the task holds a node and
 * needs only tasks that are leaving it anyway, that node is the answer. `out` starts as all zeros
 * and can be reused; release it with preemption_free(). */
stow_status preempt_find(struct cluster *cluster, task_id task, struct preemption *out);
void preemption_free(struct preemption *preemption);

/* Why no eviction helps, as numbers of nodes. */
struct preemption_tally {
    uint32_t no_help, no_victims;
    uint32_t *refusals; /* the caller's, as for verdict_tally(); with every candidate gone */
};

stow_status preempt_tally(struct cluster *cluster, const struct shape *shape, task_id task,
                          struct preemption_tally *tally);

#endif
