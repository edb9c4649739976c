/* Builds the image index, and updates it when a node changes. */
#include "sched/engine/image_index.h"

static bool add_images(struct image_index *index, node_id node, const struct node_def *def)
{
    LIST(struct image) images = def ? def->images : NULL;
    EACH (i, images) {
        struct image_nodes *nodes = map_get(&index->by_name, images[i]->name);
        if (!nodes) {
            if (!map_reserve(&index->by_name, 1) || !(nodes = calloc(1, sizeof *nodes)))
                return false;
            map_slot(&index->by_name, MAP_KEY(images[i]->name))->pointer = nodes;
        }
        if (sparse_nodeset_has(&nodes->set, node))
            continue;
        if (!sparse_nodeset_add(&nodes->set, node))
            return false;
        if (!nodes->count++ || node < nodes->first) {
            nodes->first = node;
            nodes->bytes = images[i]->bytes;
        }
    }
    return true;
}

/* Finds the lowest id that is left, after the node `first` lost the image. */
static void find_first(const struct cluster *cluster, struct image_nodes *nodes, const char *name)
{
    node_id base;
    uint64_t word;
    nodes->first = NO_NODE;
    for (size_t cursor = 0; (word = sparse_nodeset_next(&nodes->set, &cursor, &base));)
        if (base < nodes->first)
            nodes->first = base + (node_id)__builtin_ctzll(word);
    LIST(struct image) images = cluster->nodes[nodes->first].def->images;
    size_t i = 0;
    while (images[i]->name != name)
        i++;
    nodes->bytes = images[i]->bytes;
}

static void remove_images(const struct cluster *cluster, node_id node, LIST(struct image) images)
{
    EACH (i, images) {
        struct image_nodes *nodes = map_get(&cluster->images->by_name, images[i]->name);
        if (!sparse_nodeset_has(&nodes->set, node))
            continue;
        sparse_nodeset_remove(&nodes->set, node);
        if (--nodes->count && nodes->first == node)
            find_first(cluster, nodes, images[i]->name);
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

bool image_index_update_node(struct cluster *cluster, node_id node, LIST(struct image) old_images)
{
    const struct node_def *def = cluster->nodes[node].def;
    if (!cluster->images || old_images == (def ? def->images : NULL))
        return true;
    remove_images(cluster, node, old_images);
    if (add_images(cluster->images, node, def))
        return true;
    image_index_free(cluster); /* a rollback cannot fail, so rebuild on next use */
    return false;
}

void image_index_free(struct cluster *cluster)
{
    if (!cluster->images)
        return;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cluster->images->by_name, &cursor));) {
        struct image_nodes *nodes = slot->pointer;
        sparse_nodeset_free(&nodes->set);
        free(nodes);
    }
    map_free(&cluster->images->by_name);
    free(cluster->images);
    cluster->images = NULL;
}
