/* Names nodes as operators do: by pool, instance type and zone. These names are only for answers,
 * and no verdict depends on them. All texts are atoms. */
#ifndef WHATIF_QUESTIONS_POOLS_H
#define WHATIF_QUESTIONS_POOLS_H

#include "whatif/questions/simulation.h"

/* What a node's labels say about it. Each member is NULL if they do not say. */
struct node_identity {
    const char *pool, *instance_type, *zone;
};

struct node_identity node_identify(const struct simulation *sim, node_id node);
/* Returns a name for the node's pool that is never NULL, for grouping nodes. A node that is in no
 * pool goes by its instance type, or else by NO_POOL. */
const char *node_pool_name(const struct simulation *sim, node_id node);
const char *labels_pool_name(const struct simulation *sim, label_list labels);
#define NO_POOL "(no pool)"

/* Returns the pool and instance type of a type's new nodes. `zone` is NULL. A type that changes the
 * size of the node that it copies does not have that node's instance type. */
struct node_identity node_type_identify(const struct simulation *sim, const struct node_type *type);
/* Returns whether the type's pool and instance type are enough to tell which nodes it copies. If
 * not, an answer must also name the node. */
bool node_type_is_identified(const struct simulation *sim, const struct node_type *type);

/* Finds the first node of a pool or of an instance type, or of both as in "general/m6i.xlarge". It
 * fails if those nodes differ. If there is none, it returns STOW_ENOENT and leaves `err` alone. */
stow_status pools_find_node(struct simulation *sim, const char *typed, node_id *out,
                            stow_error *err);

#endif
