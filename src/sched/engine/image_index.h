/* Which nodes have each file. Built when first asked for; it follows later changes to nodes. */
#ifndef SCHED_ENGINE_IMAGE_INDEX_H
#define SCHED_ENGINE_IMAGE_INDEX_H

#include "sched/engine/cluster.h"

/* In no fixed order. */
struct image_nodes {
    node_id *at;
    size_t count, capacity;
};

struct image_index {
    struct map by_name; /* name -> struct image_nodes */
};

/* NULL when memory runs out. Lent until a node changes. */
const struct image_index *image_index_get(struct cluster *cluster);

void image_index_update_node(struct cluster *cluster, node_id node, LIST(struct image) old_files);
void image_index_free(struct cluster *cluster);

#endif
