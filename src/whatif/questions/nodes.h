/* The nodes that a user means: by name, by selector, or a label's domains. */
#ifndef WHATIF_QUESTIONS_NODES_H
#define WHATIF_QUESTIONS_NODES_H

#include "whatif/questions/scene.h"

/* A name, as it is or after "node/", or the start of an ID. */
stow_status nodes_find(struct scene *scene, const char *name, node_id *out, stow_error *err);
/* Those that are named, and those that match `wanted`, a selector in kubectl's syntax or NULL.
 * Each comes once, in the order of ids. With neither, it is all of them. */
stow_status nodes_select(struct scene *scene, const char *const *names, size_t count,
                         const char *wanted, struct node_list *out, stow_error *err);

size_t nodes_count_tasks(const struct cluster *cluster, const struct node_list *nodes);
/* An array, for the caller to free. */
const struct node_def **nodes_definitions(const struct cluster *cluster,
                                          const struct node_list *nodes);
/* Opens nodes that were drained, and gives them those definitions back. */
void nodes_restore(struct cluster *cluster, const struct node_list *nodes,
                   const struct node_def *const *definitions);

/* What nodes are divided by. */
struct division {
    const char *key; /* NULL for each node on its own */
};

/* From "node", or a label that some node has. */
stow_status nodes_divide_by(struct scene *scene, const char *typed, struct division *out,
                            stow_error *err);

struct region {
    const char *name;
    struct node_list nodes;
};

struct region_list {
    struct region *at;
    size_t count, room;
};

/* By name. Nodes that lack the label are in none. */
struct region_list nodes_divide(struct scene *scene, struct division division);
void region_list_free(struct region_list *regions);

#endif
