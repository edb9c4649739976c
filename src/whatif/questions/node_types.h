/* The kinds of node that could be added: from a file, or like those that a cluster has. */
#ifndef WHATIF_QUESTIONS_NODE_TYPES_H
#define WHATIF_QUESTIONS_NODE_TYPES_H

#include "whatif/questions/trial.h"

enum {
    MAX_NODE_TYPES = 32,
    MAX_STUCK_SPECS = 64,
};

struct node_type_list {
    struct node_type *at;
    size_t count, capacity;
};

struct node_type node_type_like(struct simulation *sim, node_id node);
stow_status node_types_read(struct simulation *sim, const char *path, struct node_type_list *out,
                            stow_error *err);

/* What the tasks that lack a node would ask of a new one. All zeros is none. */
struct stuck_specs {
    size_t count;
    struct stuck_spec {
        const struct spec *spec;
        uint64_t *allowed_nodes; /* that its static rules allow */
    } at[MAX_STUCK_SPECS];
};

/* While the outcome stands. */
void stuck_specs_add(struct stuck_specs *stuck, struct simulation *sim,
                     const struct outcome *outcome);
void stuck_specs_free(struct stuck_specs *stuck);

/* Adds up to `max_types` kinds of the cluster's nodes that would grant some wish. If it
 * `may_enlarge`, a wish that is too large for all of them gets a larger kind. */
void node_types_infer(struct simulation *sim, const struct stuck_specs *stuck, size_t max_types,
                      bool may_enlarge, struct node_type_list *out);

/* What the tasks that belong to a node take of it. */
int64_t node_overhead(struct simulation *sim, node_id node, int64_t resource);

#endif
