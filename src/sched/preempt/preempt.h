/* Preemption finds the node where a task that fits nowhere could go if other tasks were evicted. By
 * default, the eviction policy of the task's profile (sched/engine/eviction.h) decides which tasks
 * may be evicted.
 *
 *   preempt        the entry points; tally.c explains why preemption does not help
 *   cheapest_node  choosing among all nodes, by branch and bound
 *   cost_cache     what a task class remembers between those choices
 *   victims        the interface for choosing the victims on one node: a victim strategy
 *   by_priority    kube-scheduler's strategy, which is the default
 *   priority_cost  that strategy's bounds, and its dry runs on amounts alone
 *   evictable      the index of each node's tasks that priority_cost reads
 *   candidates     listing the tasks that a strategy may evict
 *   dry_run        narrowing candidates to victims as kube-scheduler does
 *   distance       narrowing candidates to victims as Nomad does
 *   requeue_hint   telling when a task that fitted nowhere is worth trying again
 *
 * sched/queue/tree.h names the three drivers of scheduling that call this folder. */
#ifndef SCHED_PREEMPT_PREEMPT_H
#define SCHED_PREEMPT_PREEMPT_H

#include "sched/preempt/victims.h"

/* Where a task should go. It starts as all zeros and can be reused. Release it with
 * decision_free(). */
struct decision {
    node_id node;         /* NO_NODE if the task can go nowhere */
    VEC(task_id) victims; /* the tasks that must leave the node first */
};

/* Chooses the best node where the pending task fits. If there is none, it calls preempt_find(). */
stow_status choose_node_or_preempt(struct cluster *cluster, task_id task, struct decision *out);
void decision_free(struct decision *decision);

/* Returns false if the spec may not preempt, or if no bound task has a low enough priority. */
bool preempt_is_possible(const struct cluster *cluster, const struct spec *spec);

/* Finds the node with the lowest eviction cost, and its victims. It changes nothing but the cache.
 * If the task holds a node, and will fit there once the terminating tasks have left, that node is
 * the answer. */
stow_status preempt_find(struct cluster *cluster, task_id task, struct decision *out);
/* Does the same with the given victim strategy. NULL means kube-scheduler's. */
stow_status preempt_find_with(struct cluster *cluster, task_id task,
                              struct victim_strategy *strategy, struct decision *out);

/* Does the same among the nodes of a set. NULL means all nodes. */
stow_status preempt_find_among(struct cluster *cluster, task_id task,
                               struct victim_strategy *strategy, const uint64_t *among,
                               struct decision *out);

/* Returns a pending task of lower priority that holds the node, or NO_TASK. Such a task loses its
 * hold when `task` preempts there. */
task_id preempt_displaced_holder(const struct cluster *cluster, task_id task, node_id node);

/* Why preemption does not help, as counts of nodes. */
struct preemption_tally {
    /* The nodes where no eviction could help, and the nodes where no task may be evicted. */
    uint32_t no_help, no_victims;
    /* The caller's array, as for diagnose_nodes(). It counts why the other nodes reject the task
     * even when every candidate is gone. */
    uint32_t *refusals;
};

/* Fills in the tally for a task that cannot preempt anywhere. */
stow_status preempt_tally(struct cluster *cluster, const struct task_class *class, task_id task,
                          struct preemption_tally *tally);

#endif
