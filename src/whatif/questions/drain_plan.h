/* Searches for nodes that can be drained together. They are greedy, so there may be better answers.
 * Without `--assume order`, their plans hold in every rerun. */
#ifndef WHATIF_QUESTIONS_DRAIN_PLAN_H
#define WHATIF_QUESTIONS_DRAIN_PLAN_H

#include "whatif/questions/removal.h"

struct drain_plan {
    struct node_group_list batches; /* none is empty */
    struct node_list left_out;
};

/* Before the play. It changes nothing.
 *
 * As waves: each is drained, and comes back empty, before the next. The nodes of one share no
 * budget that would make one wait for another.
 *
 * Else there is one batch at most: as many nodes as can go for good. It spares those with a task
 * that nothing would replace, and the control plane. */
struct drain_plan drain_plan_search(struct simulation *sim, const struct node_list *nodes,
                                    bool as_waves);
void drain_plan_free(struct drain_plan *plan);

struct wave_results {
    struct removal_result_list waves;
    struct removal_result_list stuck; /* a future for each node that is in no wave */
};

/* These come after the play and the dialect's expect(), and leave their plans standing. */
struct removal_result drain_plan_simulate_batch(struct simulation *sim,
                                                const struct node_list *batch);
struct wave_results drain_plan_simulate_waves(struct simulation *sim,
                                              const struct drain_plan *plan);

#endif
