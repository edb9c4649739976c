/* Shows what an answer changes: the requests in each pool of nodes and under each quota, as loaded
 * and as the answer leaves them. */
#ifndef CLI_OFFLINE_CHANGES_H
#define CLI_OFFLINE_CHANGES_H

#include "cli/offline/offline.h"
#include "whatif/questions/pools.h"

enum {
    MAX_SHOWN_RESOURCES = 12
};

/* One node at one time. Its amounts are in the order of the resources of struct node_usages. */
struct node_usage {
    const struct node_def *def; /* NULL if there is no such node */
    bool is_disabled;
    const char *pool; /* this and `identity` are set by node_usages_identify() */
    struct node_identity identity;
    int64_t used[MAX_SHOWN_RESOURCES], capacity[MAX_SHOWN_RESOURCES];
};

/* All the nodes at one time. */
struct node_usages {
    VEC(const struct resource *) resources; /* CPU, memory, the count of pods, and devices */
    VEC(struct node_usage) nodes;           /* by id */
};

/* Copies the cluster's usage. If `earlier` is not NULL, its resources come first. */
struct node_usages node_usages_take(const struct cluster *cluster,
                                    const struct node_usages *earlier);
/* Names the pools. Call it while the nodes of `usages` still exist. */
void node_usages_identify(struct node_usages *usages, const struct simulation *sim);
/* Returns the usage of any id, which is zero if the node did not exist. */
const struct node_usage *node_usage_of(const struct node_usages *usages, node_id node);
void node_usages_free(struct node_usages *usages);

/* Prints the pools and the quotas that have changed. */
void changes_print(const struct offline *offline, const struct node_usages *before,
                   const struct node_usages *after);

#endif
