/* What a task needs of a node, whichever other tasks are there. Unlike a task class, it stays valid
 * when the task is removed or nodes are added, so it can be kept from one run to the next. */
#ifndef WHATIF_QUESTIONS_NODE_NEEDS_H
#define WHATIF_QUESTIONS_NODE_NEEDS_H

#include "sched/engine/cluster.h"

struct node_needs {
    const matcher *matchers;       /* a list; the node's labels must meet all of them */
    const struct amount *requests; /* the node's capacity must cover these */
};

/* The largest capacities among the nodes that meet each list of matchers. It is filled on demand,
 * and must be cleared when a node changes. A zeroed struct is empty. */
struct largest_nodes {
    struct map by_matchers;
};

/* Returns some of the task's needs, which may not be all. The cluster must have a node. */
struct node_needs node_needs_of(struct cluster *cluster, task_id task);
/* Returns whether no node meets the matchers, or one request is too large for all that do. No
 * placement or eviction can then make the task fit. */
bool node_needs_cannot_be_met(struct cluster *cluster, struct node_needs needs,
                              struct largest_nodes *largest);
void largest_nodes_clear(struct largest_nodes *largest);

#endif
