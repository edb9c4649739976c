/* Searches for nodes that can be drained together. They are greedy, so there may be better answers.
 * Without `--assume order`, their plans hold in every rerun. */
#ifndef WHATIF_QUESTIONS_BATCHES_H
#define WHATIF_QUESTIONS_BATCHES_H

#include "whatif/questions/vacate.h"

struct batches {
    struct region_list batches; /* none is empty */
    struct node_list left_out;
};

/* Before the play. It changes nothing.
 *
 * As waves: each is drained, and comes back empty, before the next. The nodes of one share no
 * budget that would make one wait for another.
 *
 * Else there is one batch at most: as many nodes as can go for good. It spares those with a task
 * that nothing would replace, and the control plane. */
struct batches batches_search(struct scene *scene, const struct node_list *nodes, bool as_waves);
void batches_free(struct batches *batches);

struct waves {
    struct vacating_list waves;
    struct vacating_list stuck; /* a future for each node that is in no wave */
};

/* These come after the play and the dialect's expect(), and leave their plans standing. */
struct vacating batches_carry_out(struct scene *scene, const struct node_list *batch);
struct waves batches_carry_out_waves(struct scene *scene, const struct batches *plan);

#endif
