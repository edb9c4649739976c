/* The steps that the searches for drain plans share. A drainer tries drains in one order, after a
 * run and the frontend's prepare(). */
#ifndef WHATIF_QUESTIONS_DRAINER_H
#define WHATIF_QUESTIONS_DRAINER_H

#include "whatif/questions/survival.h"

struct drainer {
    struct simulation *sim;
    bool plans_waves; /* a drain fails if two of its nodes compete for a disruption budget */
    size_t order;     /* the number of a rerun, or 0 for the default order */
    bool is_exact;    /* the drains are simulated exactly as the answer will simulate them */
    bool is_plain;    /* they are simulated as a plain `drain` does (drain_plain.h) */
    struct survival *survival; /* if set, a drain fails unless the other nodes survive its losses */
    /* If set, an exact drain leaves its result here, and its notes in the simulation. */
    struct removal_result *result;
    /* What the last drain did. */
    struct outcome outcome;
    bool was_contended;
};

/* Drains the nodes, and returns whether that works. The drain is left in effect either way. */
bool drainer_attempt(struct drainer *d, const struct node_list *nodes);
/* Does the same, and undoes the drain. */
bool drainer_can_drain(struct drainer *d, const struct node_list *nodes);
/* If the drain works, this keeps it and brings the nodes back empty, as happens after a wave. */
bool drainer_drain_and_restore(struct drainer *d, const struct node_list *nodes);

/* Calls removal_simulate_batch(), and keeps the cache from growing over many such calls. */
struct removal_result drainer_simulate_batch(struct simulation *sim, const struct node_list *nodes,
                                             struct outcome *out);

/* Makes the run in `run_order`, and prepares for drains. Returns false if there is no point in
 * draining: the proposal fails in this rerun, so the answer is in doubt whichever nodes are
 * chosen. */
bool drainer_begin(struct drainer *d, size_t run_order, size_t answer_run_order);

/* Returns the nodes that would not have to wait for a disruption budget that an earlier node of the
 * list uses up. It places nothing. */
struct node_list nodes_within_budgets(struct simulation *sim, const struct node_list *nodes);

enum node_order {
    LARGEST_FIRST,
    SMALLEST_FIRST,
    EMPTIEST_FIRST,
    SHUFFLED, /* each value from here up is a different shuffle */
};

/* Sorts the nodes by an enum node_order. A node's size is the sum of its shares of the cluster's
 * capacity, over the resources that are in use. */
void node_list_sort(const struct cluster *cluster, struct node_list *nodes, unsigned order);
void node_list_sort_by_id(struct node_list *nodes);
void node_list_add_all(struct node_list *to, const struct node_list *nodes);
/* Returns the nodes of `all` that are not in `some`. Both lists must be in the same order. */
struct node_list node_list_all_but(const struct node_list *all, const struct node_list *some);

#endif
