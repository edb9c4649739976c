/* Which nodes have each file. Built when first asked for; it follows later changes to nodes. */
#ifndef SCHED_ENGINE_FILES_H
#define SCHED_ENGINE_FILES_H

#include "sched/engine/cluster.h"

/* In no fixed order. */
struct file_copies {
    node_id *at;
    size_t count, room;
};

struct file_index {
    struct map by_name; /* name -> struct file_copies */
};

/* NULL when memory runs out. Lent until a node changes. */
const struct file_index *files_get(struct cluster *cluster);

void files_follow(struct cluster *cluster, node_id node, LIST(struct file) old_files);
void files_drop(struct cluster *cluster);

#endif
