/* The kinds of node that could be added: from a file, or like those that a cluster has. */
#ifndef WHATIF_QUESTIONS_NODE_TYPES_H
#define WHATIF_QUESTIONS_NODE_TYPES_H

#include "whatif/questions/trial.h"

enum {
    MAX_NODE_TYPES = 32,
    MAX_WISHES = 64,
};

struct node_type_list {
    struct node_type *at;
    size_t count, room;
};

struct node_type node_type_like(struct scene *scene, node_id node);
stow_status node_types_read(struct scene *scene, const char *path, struct node_type_list *out,
                            stow_error *err);

/* What the tasks that lack a node would ask of a new one. All zeros is none. */
struct wishes {
    size_t count;
    struct wish {
        const struct spec *spec;
        uint64_t *nodes; /* that its static rules allow */
    } at[MAX_WISHES];
};

/* While the outcome stands. */
void wishes_add(struct wishes *wishes, struct scene *scene, const struct outcome *outcome);
void wishes_free(struct wishes *wishes);

/* Adds up to `most` kinds of the cluster's nodes that would grant some wish. If it `enlarges`, a
 * wish that is too large for all of them gets a larger kind. */
void node_types_infer(struct scene *scene, const struct wishes *wishes, size_t most, bool enlarges,
                      struct node_type_list *out);

/* What the tasks that belong to a node take of it. */
int64_t node_overhead(struct scene *scene, node_id node, int64_t resource);

#endif
