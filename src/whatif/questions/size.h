/* How many more nodes make everything fit? A search, whose every step is a play on a cluster with
 * those nodes. It starts from the input as it was loaded. */
#ifndef WHATIF_QUESTIONS_SIZE_H
#define WHATIF_QUESTIONS_SIZE_H

#include "whatif/questions/node_types.h"
#include "whatif/questions/removal.h"

enum {
    MAX_NEW_NODES = 10000 /* of one type */
};

struct size_goal {
    struct node_type_list types; /* if there are none, the search infers some */
    size_t max_inferred_types;   /* to infer */
    bool may_enlarge;
    const struct map *ignored_tasks; /* optional: a set of the tasks that need not fit */
    bool must_survive_loss;          /* the loss of any one region of the next */
    struct node_grouping grouping;
    enum removal_mode how;
    bool is_all_or_nothing; /* if some failure would be left, the nodes are of no interest */
};

struct new_node_list {
    struct new_node *at;
    size_t count, capacity;
};

struct size_result {
    struct new_node_list nodes; /* they point into the goal's types */
    size_t failures_left;       /* failures that no number of nodes was found to mend */
    bool loses_tasks;           /* besides those: a loss takes some that nothing would replace */
    bool passes_reruns;         /* it has been through the reruns, and none did worse */
    size_t default_order_nodes; /* how many nodes would do, but for the reruns */
};

struct size_result size_search(struct simulation *sim, struct size_goal *goal);

/* Adds the nodes, before a play. Returns their ids. */
struct node_list size_add_nodes(struct simulation *sim, const struct new_node_list *nodes);

#endif
