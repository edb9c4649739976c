/* Chooses nodes to drain together, in only the drainer's order. The plans may therefore fail in
 * other orders; see drain_repair.h. */
#ifndef WHATIF_QUESTIONS_DRAIN_GREEDY_H
#define WHATIF_QUESTIONS_DRAIN_GREEDY_H

#include "whatif/questions/drain_plan.h"
#include "whatif/questions/drainer.h"

enum {
    FEW_NODES = 64 /* a search among at most this many nodes is always greedy */
};

/* Returns as many of the candidates as can be drained together, and prefers the first. */
struct node_list drain_greedy_batch(struct drainer *d, const struct node_list *candidates);
/* Divides the nodes into waves, and leaves the waves in effect. */
void drain_greedy_waves(struct drainer *d, const struct node_list *nodes, struct drain_plan *out);
/* Finds the largest batch that can be removed for good, trying several orders of the nodes. */
void drain_greedy_consolidation(struct drainer *d, const struct node_list *nodes,
                                struct drain_plan *out);

/* Moves the nodes that cannot be drained even alone from `nodes` to `undrainable`. */
void nodes_split_off_undrainable(struct drainer *d, struct node_list *nodes,
                                 struct node_list *undrainable);
/* Returns the nodes that a consolidation may consider. */
struct node_list nodes_removable(struct simulation *sim, const struct node_list *nodes);

#endif
