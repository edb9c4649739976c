/* Explains why nodes reject a task and how the feasible nodes score, as codes and numbers. A
 * frontend turns these into words. */
#ifndef SCHED_ENGINE_DIAGNOSIS_H
#define SCHED_ENGINE_DIAGNOSIS_H

#include "sched/engine/task_class.h"

/* Runs the filters on all nodes, with holds counted.
 *
 * `refusals` has an entry for each of the class's filters. Each entry is increased by the number of
 * nodes that this filter is the first to reject, or rejects together with the first (see
 * `reports_with_previous`). `resolvable` is a node set, and receives the rejected nodes on which
 * evictions might help. Either may be NULL. */
stow_status diagnose_nodes(struct cluster *cluster, const struct task_class *class, task_id task,
                           uint32_t *refusals, uint64_t *resolvable);
/* Works like diagnose_nodes(), for one node. */
stow_status diagnose_node(struct cluster *cluster, const struct task_class *class, task_id task,
                          node_id node, uint32_t *refusals, bool *resolvable);
/* Works like diagnose_nodes(), for some lanes of a block, but ignores holds. Returns the lanes that
 * are rejected. `resolvable` may not be NULL. */
uint64_t diagnose_block(const struct task_class *class, const struct node_block *block,
                        uint64_t lanes, uint32_t *refusals, uint64_t *resolvable);

bool filter_rejects_node(struct cluster *cluster, const struct filter *filter, node_id node);

/* Every score of every node where a task class fits. Holds are ignored. */
struct scorecard {
    size_t node_count;
    node_id *nodes; /* ascending */
    double *scores; /* weighted; `node_count` entries for each of the class's scores in turn */
    bool *applies;  /* for each of the class's scores, whether an explanation should show it */
};

stow_status scorecard_make(struct scorecard *card, struct cluster *cluster,
                           const struct task_class *class);
/* Works like scorecard_make(), but scores the nodes of a set, whether or not the class fits
 * there. */
stow_status scorecard_make_for(struct scorecard *card, struct cluster *cluster,
                               const struct task_class *class, const uint64_t *nodes);
void scorecard_free(struct scorecard *card);

#endif
