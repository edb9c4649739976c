#include "sched/engine/files.h"

static bool add_files(struct file_index *index, node_id node, const struct node_def *def)
{
    LIST(struct file) files = def ? def->files : NULL;
    EACH (i, files) {
        struct file_copies *copies = map_get(&index->by_name, files[i]->name);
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

static void remove_files(struct file_index *index, node_id node, LIST(struct file) files)
{
    EACH (i, files) {
        struct file_copies *copies = map_get(&index->by_name, files[i]->name);
        EACH_IN (j, copies)
            if (copies->at[j] == node)
                copies->at[j] = copies->at[--copies->count];
    }
}

const struct file_index *files_get(struct cluster *cluster)
{
    if (cluster->files)
        return cluster->files;
    cluster->files = calloc(1, sizeof *cluster->files);
    for (node_id node = 0; cluster->files && node < cluster_span(cluster); node++)
        if (!add_files(cluster->files, node, cluster->nodes[node].def))
            files_drop(cluster);
    return cluster->files;
}

void files_follow(struct cluster *cluster, node_id node, LIST(struct file) old_files)
{
    const struct node_def *def = cluster->nodes[node].def;
    if (!cluster->files || old_files == (def ? def->files : NULL))
        return;
    remove_files(cluster->files, node, old_files);
    if (!add_files(cluster->files, node, def))
        files_drop(cluster); /* this may be a rollback, which cannot fail */
}

void files_drop(struct cluster *cluster)
{
    if (!cluster->files)
        return;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cluster->files->by_name, &cursor));) {
        struct file_copies *copies = slot->pointer;
        free(copies->at);
        free(copies);
    }
    map_free(&cluster->files->by_name);
    free(cluster->files);
    cluster->files = NULL;
}
