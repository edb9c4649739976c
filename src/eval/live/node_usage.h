/* The nodes that a live benchmark uses, with the allocatable and requested amounts of one resource
 * on each. */
#ifndef EVAL_LIVE_NODE_USAGE_H
#define EVAL_LIVE_NODE_USAGE_H

#include "eval/live/objects.h"

struct node_usage {
    double allocatable, requested; /* in the engine's units */
};

/* A table of zeros is empty. */
struct usage_table {
    struct atoms atoms;
    struct map by_name;
    VEC(struct node_usage) nodes;
    const char *resource;
};

/* Lists the nodes that match the configuration's selector and can take its pods. If `resource` is
 * not NULL, it also adds up the requests of the pods on each node. */
bool usage_table_read(struct usage_table *usage, struct test_cluster *cluster,
                      const char *resource);
/* Adds to the requested amount of a node. Returns false if the node is not in the table. */
bool usage_table_add(struct usage_table *usage, const char *node, double amount);
void usage_table_free(struct usage_table *usage);

#endif
