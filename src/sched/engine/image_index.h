/* An index of the nodes that have each container image. It is built on first use, and then kept up
 * to date as nodes change. */
#ifndef SCHED_ENGINE_IMAGE_INDEX_H
#define SCHED_ENGINE_IMAGE_INDEX_H

#include "sched/engine/cluster.h"
#include "sched/engine/sparse_nodeset.h"

/* The nodes that have one image. */
struct image_nodes {
    struct sparse_nodeset set;
    uint32_t count;
    /* The lowest id in the set, and the image's size as that node reports it. */
    node_id first;
    int64_t bytes;
};

struct image_index {
    struct map by_name; /* name -> struct image_nodes */
};

/* Returns the index, or NULL when memory runs out. It and its entries last at least as long as
 * the cache. */
const struct image_index *image_index_get(struct cluster *cluster);

/* Updates the index, if there is one, after a node's definition has changed. When memory runs out,
 * it frees the index and returns false. */
bool image_index_update_node(struct cluster *cluster, node_id node, LIST(struct image) old_images);
void image_index_free(struct cluster *cluster);

#endif
