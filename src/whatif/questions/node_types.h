/* The types of node that could be added. They are read from a file, or inferred from the nodes that
 * the cluster has. */
#ifndef WHATIF_QUESTIONS_NODE_TYPES_H
#define WHATIF_QUESTIONS_NODE_TYPES_H

#include "whatif/questions/trial.h"

enum {
    MAX_LISTED_TYPES = 20000, /* the most that a file may have */
    MAX_NODE_TYPES = 32,      /* the most that one search tries */
    MAX_STUCK_SPECS = 64,
};

struct node_type_list {
    struct node_type *at;
    size_t count, capacity;
};

/* Returns a type that copies an existing node. */
struct node_type node_type_like(struct simulation *sim, node_id node);
/* Reads a file or a folder of node types, or a catalogue, and appends the types to `out`. */
stow_status node_types_read(struct simulation *sim, const char *path, struct node_type_list *out,
                            stow_error *err);

/* The distinct specs of the tasks that got no node, which show what a new node must offer. A zeroed
 * struct is empty. */
struct stuck_specs {
    size_t count;
    struct stuck_spec {
        const struct spec *spec;
        uint64_t *allowed_nodes; /* a bit set of the nodes that pass the spec's static filters */
    } at[MAX_STUCK_SPECS];
};

/* Adds the specs of the outcome's unplaced tasks. Call it while the outcome is in effect. */
void stuck_specs_add(struct stuck_specs *stuck, struct simulation *sim,
                     const struct outcome *outcome);
void stuck_specs_free(struct stuck_specs *stuck);

/* Adds up to `max_types` types, each copied from a node that would fit some stuck spec if it were
 * empty. With `may_enlarge`, a spec that is too large for every node gets an enlarged type. With
 * `by_pool`, the nodes of two pools are never of one type. */
void node_types_infer(struct simulation *sim, const struct stuck_specs *stuck, size_t max_types,
                      bool may_enlarge, bool by_pool, struct node_type_list *out);

/* Returns how much of a resource is taken by the tasks that are pinned to a node, such as DaemonSet
 * pods. */
int64_t node_overhead(struct simulation *sim, node_id node, int64_t resource);

#endif
