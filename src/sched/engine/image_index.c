/* Builds the image index, and updates it when a node changes. */
#include "sched/engine/image_index.h"

static bool add_images(struct image_index *index, node_id node, const struct node_def *def)
{
    LIST(struct image) images = def ? def->images : NULL;
    EACH (i, images) {
        struct image_nodes *nodes = map_get(&index->by_name, images[i]->name);
        if (!nodes) {
            nodes = calloc(1, sizeof *nodes);
            if (!nodes || !map_put(&index->by_name, images[i]->name, nodes)) {
                free(nodes);
                return false;
            }
        }
        bool listed_twice = nodes->count && nodes->at[nodes->count - 1] == node;
        if (!listed_twice && !vec_push(nodes, node))
            return false;
    }
    return true;
}

static void remove_images(struct image_index *index, node_id node, LIST(struct image) images)
{
    EACH (i, images) {
        struct image_nodes *nodes = map_get(&index->by_name, images[i]->name);
        EACH_IN (j, nodes)
            if (nodes->at[j] == node)
                nodes->at[j] = nodes->at[--nodes->count];
    }
}

const struct image_index *image_index_get(struct cluster *cluster)
{
    if (cluster->images)
        return cluster->images;
    cluster->images = calloc(1, sizeof *cluster->images);
    for (node_id node = 0; cluster->images && node < cluster_slot_count(cluster); node++)
        if (!add_images(cluster->images, node, cluster->nodes[node].def))
            image_index_free(cluster);
    return cluster->images;
}

void image_index_update_node(struct cluster *cluster, node_id node, LIST(struct image) old_images)
{
    const struct node_def *def = cluster->nodes[node].def;
    if (!cluster->images || old_images == (def ? def->images : NULL))
        return;
    remove_images(cluster->images, node, old_images);
    if (!add_images(cluster->images, node, def))
        image_index_free(cluster); /* a rollback cannot fail, so rebuild on next use */
}

void image_index_free(struct cluster *cluster)
{
    if (!cluster->images)
        return;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cluster->images->by_name, &cursor));) {
        struct image_nodes *nodes = slot->pointer;
        free(nodes->at);
        free(nodes);
    }
    map_free(&cluster->images->by_name);
    free(cluster->images);
    cluster->images = NULL;
}
