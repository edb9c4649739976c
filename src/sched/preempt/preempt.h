/* The one preemption: where a task that fits nowhere could go if lesser tasks left. Who may be
 * evicted, their order and the choice of node are its profile's (sched/engine/eviction.h). */
#ifndef SCHED_PREEMPT_PREEMPT_H
#define SCHED_PREEMPT_PREEMPT_H

#include "sched/preempt/victims.h"

/* Starts as all zeros and can be reused; release it with decision_free(). */
struct decision {
    node_id node;         /* NO_NODE if the task has no way in */
    VEC(task_id) victims; /* that must leave it first */
};

/* The best node where the pending task fits, or else as preempt_find(). */
stow_status choose_node_or_preempt(struct cluster *cluster, task_id task, struct decision *out);
void decision_free(struct decision *decision);

/* False if the spec may not preempt, or no task ranks low enough. */
bool preempt_is_possible(const struct cluster *cluster, const struct spec *spec);

/* Finds the cheapest of all nodes, and changes nothing but the cache. If the task holds a node and
 * needs only tasks that are leaving it anyway, that node is the answer. */
stow_status preempt_find(struct cluster *cluster, task_id task, struct decision *out);
/* The same, with a judge in place of the profile's policy. */
stow_status preempt_find_with(struct cluster *cluster, task_id task,
                              struct victim_strategy *strategy, struct decision *out);

/* A preemptor takes a node from the lesser tasks that hold it. Returns one of those, or NO_TASK. */
task_id preempt_displaced_holder(const struct cluster *cluster, task_id task, node_id node);

/* Why no eviction helps, as numbers of nodes. */
struct preemption_tally {
    uint32_t no_help, no_victims;
    uint32_t *refusals; /* the caller's, as for diagnose_nodes(); with every candidate gone */
};

stow_status preempt_tally(struct cluster *cluster, const struct task_class *class, task_id task,
                          struct preemption_tally *tally);

#endif
