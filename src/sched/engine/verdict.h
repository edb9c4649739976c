/* Why a task fits or does not, as codes and numbers. Dialects put them into words. */
#ifndef SCHED_ENGINE_VERDICT_H
#define SCHED_ENGINE_VERDICT_H

#include "sched/engine/shape.h"

/* Counts in `refusals`, which has an entry for each of the shape's filters, the nodes where that
 * filter is the first to refuse or is joint with the first. Holds count. Writes to `curable`, a
 * set of nodes, those that refuse but might not after evictions. Either may be NULL. */
stow_status verdict_tally(struct cluster *cluster, const struct shape *shape, task_id task,
                          uint32_t *refusals, uint64_t *curable);
/* The same for one node. */
stow_status verdict_tally_node(struct cluster *cluster, const struct shape *shape, task_id task,
                               node_id node, uint32_t *refusals, bool *curable);

bool verdict_refuses(struct cluster *cluster, const struct filter *filter, node_id node);

/* Every score of every node where a shape fits, holds apart. */
struct scorecard {
    size_t node_count;
    node_id *nodes; /* ascending */
    double *scores; /* weighted; `node_count` entries for each of the shape's scores in turn */
    bool *applies;  /* for each of the shape's scores */
};

stow_status scorecard_make(struct scorecard *card, struct cluster *cluster,
                           const struct shape *shape);
/* The same for the nodes of a set, fit or not. */
stow_status scorecard_make_for(struct scorecard *card, struct cluster *cluster,
                               const struct shape *shape, const uint64_t *nodes);
void scorecard_free(struct scorecard *card);

#endif
