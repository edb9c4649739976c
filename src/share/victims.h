/* Which tasks must leave one node for a task to fit there. */
#ifndef SHARE_VICTIMS_H
#define SHARE_VICTIMS_H

#include "engine/eviction.h"
#include "engine/shape.h"

/* One preemptor's search. Zero the rest; release it with victim_search_free(). */
struct victim_search {
    struct cluster *cluster;
    const struct shape *shape;
    task_id task;
    bool only_leaving;  /* consider only tasks that are on their way out */
    uint32_t *refusals; /* optional: tallies why a node refuses even with every candidate gone */

    VEC(struct victim) victims; /* of the node searched last, the most important first */
    bool met_budgets;           /* some candidate there had a budget */
    VEC(struct amount) spare;   /* what a trial on paper leaves of each request; may be negative */
};

enum victim_outcome {
    VICTIMS_FOUND,
    VICTIMS_NO_HELP,    /* the node refuses for a reason that no eviction cures */
    VICTIMS_NONE,       /* nothing there may be evicted */
    VICTIMS_NOT_ENOUGH, /* it refuses with every candidate gone */
};

/* Takes every candidate off the node, then puts back each that leaves room: those that would
 * break a budget first, and the more important first. The cluster is left as it was. */
stow_status victims_find(struct victim_search *search, node_id node, enum victim_outcome *out);
void victim_search_free(struct victim_search *search);

#endif
