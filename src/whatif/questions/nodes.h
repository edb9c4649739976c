/* The nodes that a user means: by name, by selector, or a label's domains. */
#ifndef WHATIF_QUESTIONS_NODES_H
#define WHATIF_QUESTIONS_NODES_H

#include "whatif/questions/simulation.h"

/* A name, as it is or after "node/", or the start of an ID. */
stow_status nodes_find(struct simulation *sim, const char *name, node_id *out, stow_error *err);
/* Those that are named, and those that match `wanted`, a selector in kubectl's syntax or NULL.
 * Each comes once, in the order of ids. With neither, it is all of them. */
stow_status nodes_select(struct simulation *sim, const char *const *names, size_t count,
                         const char *wanted, struct node_list *out, stow_error *err);

size_t nodes_count_tasks(const struct cluster *cluster, const struct node_list *nodes);
/* An array, for the caller to free. */
const struct node_def **nodes_definitions(const struct cluster *cluster,
                                          const struct node_list *nodes);
/* Opens nodes that were drained, and gives them those definitions back. */
void nodes_restore(struct cluster *cluster, const struct node_list *nodes,
                   const struct node_def *const *definitions);

/* What nodes are divided by. */
struct node_grouping {
    const char *key; /* NULL for each node on its own */
};

/* From "node", or a label that some node has. */
stow_status nodes_parse_grouping(struct simulation *sim, const char *typed,
                                 struct node_grouping *out, stow_error *err);

struct node_group {
    const char *name;
    struct node_list nodes;
};

struct node_group_list {
    struct node_group *at;
    size_t count, capacity;
};

/* By name. Nodes that lack the label are in none. */
struct node_group_list nodes_group(struct simulation *sim, struct node_grouping grouping);
void node_group_list_free(struct node_group_list *groups);

#endif
