/* Finds the nodes that a user means: by name, by selector, or grouped by the values of a label. */
#ifndef WHATIF_QUESTIONS_NODES_H
#define WHATIF_QUESTIONS_NODES_H

#include "whatif/questions/simulation.h"

/* Finds one node by its name, which may follow "node/", or by the start of its ID. */
stow_status nodes_find(struct simulation *sim, const char *name, node_id *out, stow_error *err);
/* Finds a node to copy: as nodes_find() does, or else by its pool or instance type. */
stow_status nodes_find_model(struct simulation *sim, const char *name, node_id *out,
                             stow_error *err);
/* Parses a selector in kubectl's syntax. */
stow_status nodes_parse_selector(struct simulation *sim, const char *text, selector *out,
                                 stow_error *err);
/* Lists the nodes that are named, and those that match `wanted`, which is a selector in kubectl's
 * syntax or NULL. Each node comes once, in the order of ids. With no names and no selector, it
 * lists all nodes. */
stow_status nodes_select(struct simulation *sim, const char *const *names, size_t count,
                         const char *wanted, struct node_list *out, stow_error *err);

size_t nodes_count_tasks(const struct cluster *cluster, const struct node_list *nodes);
/* Returns the current definitions of the nodes, in an array that the caller frees. */
const struct node_def **nodes_definitions(const struct cluster *cluster,
                                          const struct node_list *nodes);
/* Enables drained nodes again, and restores the definitions that nodes_definitions() returned. */
void nodes_restore(struct cluster *cluster, const struct node_list *nodes,
                   const struct node_def *const *definitions);

/* How nodes are divided into groups. */
struct node_grouping {
    const char *key; /* the label to group by; NULL makes each node a group of its own */
    bool is_by_pool; /* groups by pool instead, whichever label names it */
};

/* Parses a grouping, which is "node", "zone", "pool", or a label that some node has. */
stow_status nodes_parse_grouping(struct simulation *sim, const char *typed,
                                 struct node_grouping *out, stow_error *err);

/* Nodes that are removed together, such as a zone or one wave of a drain. */
struct node_group {
    const char *name;
    struct node_list nodes;
};

struct node_group_list {
    struct node_group *at;
    size_t count, capacity;
};

/* Returns the groups, sorted by name. A node that lacks the label is in no group. */
struct node_group_list nodes_group(struct simulation *sim, struct node_grouping grouping);
void node_group_list_free(struct node_group_list *groups);

#endif
