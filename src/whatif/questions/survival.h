/* Checks that a cluster can still lose any one group of nodes once some drained nodes are gone for
 * good. Call these functions while the drain is in effect. They change nothing, but the frontend is
 * then prepared for losses, so a drain's messages may name the wrong reason for its nodes. */
#ifndef WHATIF_QUESTIONS_SURVIVAL_H
#define WHATIF_QUESTIONS_SURVIVAL_H

#include "whatif/questions/removal.h"

/* The losses that must be survived. */
struct survival {
    struct node_grouping grouping;
    enum removal_mode how;
    const char *last_failed; /* the name of the group that is tried first, or NULL */
};

/* Returns the result of losing each group of the remaining nodes, as `lose --each` would. */
struct removal_result_list survival_simulate(struct simulation *sim,
                                             const struct survival *survival,
                                             const struct node_list *drained);
/* Returns whether none of those results is a no, or depends on order. It leaves no notes. */
bool survival_holds(struct simulation *sim, struct survival *survival,
                    const struct node_list *drained);
/* Returns whether every loss succeeds in the order of one rerun. It leaves no notes. */
bool survival_holds_in(struct simulation *sim, struct survival *survival,
                       const struct node_list *drained, size_t rerun);

#endif
