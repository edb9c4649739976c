#include "sched/engine/image_index.h"

static bool add_files(struct image_index *index, node_id node, const struct node_def *def)
{
    LIST(struct image) files = def ? def->images : NULL;
    EACH (i, files) {
        struct image_nodes *copies = map_get(&index->by_name, files[i]->name);
        if (!copies) {
            copies = calloc(1, sizeof *copies);
            if (!copies || !map_put(&index->by_name, files[i]->name, copies)) {
                free(copies);
                return false;
            }
        }
        bool listed_twice = copies->count && copies->at[copies->count - 1] == node;
        if (!listed_twice && !vec_push(copies, node))
            return false;
    }
    return true;
}

static void remove_files(struct image_index *index, node_id node, LIST(struct image) files)
{
    EACH (i, files) {
        struct image_nodes *copies = map_get(&index->by_name, files[i]->name);
        EACH_IN (j, copies)
            if (copies->at[j] == node)
                copies->at[j] = copies->at[--copies->count];
    }
}

const struct image_index *image_index_get(struct cluster *cluster)
{
    if (cluster->images)
        return cluster->images;
    cluster->images = calloc(1, sizeof *cluster->images);
    for (node_id node = 0; cluster->images && node < cluster_slot_count(cluster); node++)
        if (!add_files(cluster->images, node, cluster->nodes[node].def))
            image_index_free(cluster);
    return cluster->images;
}

void image_index_update_node(struct cluster *cluster, node_id node, LIST(struct image) old_files)
{
    const struct node_def *def = cluster->nodes[node].def;
    if (!cluster->images || old_files == (def ? def->images : NULL))
        return;
    remove_files(cluster->images, node, old_files);
    if (!add_files(cluster->images, node, def))
        image_index_free(cluster); /* this may be a rollback, which cannot fail */
}

void image_index_free(struct cluster *cluster)
{
    if (!cluster->images)
        return;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cluster->images->by_name, &cursor));) {
        struct image_nodes *copies = slot->pointer;
        free(copies->at);
        free(copies);
    }
    map_free(&cluster->images->by_name);
    free(cluster->images);
    cluster->images = NULL;
}
