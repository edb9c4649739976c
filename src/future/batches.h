/* Searches for nodes that can be drained together. Both are greedy, so there may be better answers.
 * They come after a play and the dialect's expect(), and leave their plans standing. */
#ifndef FUTURE_BATCHES_H
#define FUTURE_BATCHES_H

#include "future/vacate.h"

/* Each wave is drained, and comes back empty, before the next. Its nodes share no budget that would
 * make one wait for another, and its yes does not depend on order, unless it is a single node. */
struct waves {
    struct vacating_list waves;
    struct vacating_list stuck; /* a future for each node that cannot be drained even alone */
};

struct waves batches_plan_waves(struct scene *scene, const struct node_list *nodes);

/* As many of the nodes as can go for good. It spares those with a task that nothing would replace,
 * and the control plane. */
struct vacating batches_consolidate(struct scene *scene, const struct node_list *nodes);

#endif
