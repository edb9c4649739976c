/* Searches for drain plans among many nodes. Each batch is checked in every order as it is chosen
 * (drain_orders.h), and a batch that fails loses the nodes that are to blame (drain_blame.h). So
 * each task is moved only a few times in each order. */
#ifndef WHATIF_QUESTIONS_DRAIN_LARGE_H
#define WHATIF_QUESTIONS_DRAIN_LARGE_H

#include "whatif/questions/drain_orders.h"

/* Takes nodes out of `batch` until the rest can be drained together in every order. */
void drain_large_shrink(struct simulation *sim, struct drain_orders *orders,
                        struct node_list *batch);
/* Moves as many nodes as it can from `left` into waves, and prefers those that come first.
 * `suspects` are the nodes that are likely to fail even alone. */
void drain_large_waves(struct simulation *sim, struct drain_orders *orders, struct node_list *left,
                       const struct node_list *suspects, struct node_group_list *waves);

#endif
