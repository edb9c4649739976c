/* Finds how many nodes must be added for everything to fit. Each step of the search makes a run on
 * the cluster with some nodes added, starting from the input as loaded. */
#ifndef WHATIF_QUESTIONS_SIZE_H
#define WHATIF_QUESTIONS_SIZE_H

#include "whatif/questions/node_types.h"
#include "whatif/questions/removal.h"

enum {
    MAX_NEW_NODES = 10000 /* the most nodes of one type that are added */
};

/* What the new nodes must achieve, and which types they may have. */
struct size_goal {
    /* If this list is empty, the search infers types and adds them here. */
    struct node_type_list types;
    size_t max_inferred_types;
    /* An inferred type may be larger than any existing node. */
    bool may_enlarge;
    const struct map *ignored_tasks; /* the set of the names of tasks that need not fit, or NULL */
    /* Everything must still fit after any one group of `grouping` is removed. */
    bool must_survive_loss;
    struct node_grouping grouping;
    enum removal_mode how;
    bool is_all_or_nothing; /* give up if the new nodes cannot remove every failure */
    /* Of a long list, the search moves the types that it tries to the front, and sets this to their
     * number. Otherwise it is 0. */
    size_t types_to_try;
};

struct new_node_list {
    struct new_node *at;
    size_t count, capacity;
};

struct size_result {
    struct new_node_list nodes; /* the nodes to add, which point into the goal's types */
    size_t failures_left;       /* failures that no number of nodes was found to fix */
    bool loses_tasks;           /* a removal also loses tasks that nothing would replace */
    bool passes_reruns;         /* the result was checked with reruns, and none did worse */
    size_t default_order_nodes; /* how many nodes are enough if the reruns are ignored */
};

/* Searches for the cheapest set of nodes that meets the goal. It leaves the cluster unchanged. */
struct size_result size_search(struct simulation *sim, struct size_goal *goal);

/* Returns a name such as new-node-1 that no node has. `*serial` starts at 0. */
const char *size_next_node_name(struct simulation *sim, size_t *serial);
/* Adds the nodes to the cluster before a run, and returns their ids. */
struct node_list size_add_nodes(struct simulation *sim, const struct new_node_list *nodes);

#endif
