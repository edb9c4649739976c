/* Why a task fits or does not, as codes and numbers. Dialects put them into words. */
#ifndef SCHED_ENGINE_DIAGNOSIS_H
#define SCHED_ENGINE_DIAGNOSIS_H

#include "sched/engine/task_class.h"

/* Counts in `refusals`, which has an entry for each of the shape's filters, the nodes where that
 * filter is the first to refuse or is joint with the first. Holds count. Writes to `resolvable`, a
 * set of nodes, those that refuse but might not after evictions. Either may be NULL. */
stow_status diagnose_nodes(struct cluster *cluster, const struct task_class *class, task_id task,
                           uint32_t *refusals, uint64_t *resolvable);
/* The same for one node. */
stow_status diagnose_node(struct cluster *cluster, const struct task_class *class, task_id task,
                          node_id node, uint32_t *refusals, bool *resolvable);

bool filter_rejects_node(struct cluster *cluster, const struct filter *filter, node_id node);

/* Every score of every node where a shape fits, holds apart. */
struct scorecard {
    size_t node_count;
    node_id *nodes; /* ascending */
    double *scores; /* weighted; `node_count` entries for each of the shape's scores in turn */
    bool *applies;  /* for each of the shape's scores */
};

stow_status scorecard_make(struct scorecard *card, struct cluster *cluster,
                           const struct task_class *class);
/* The same for the nodes of a set, fit or not. */
stow_status scorecard_make_for(struct scorecard *card, struct cluster *cluster,
                               const struct task_class *class, const uint64_t *nodes);
void scorecard_free(struct scorecard *card);

#endif
