/* A label key as a column: the nodes divided into domains, one for each distinct value.
 *
 * It is built when first asked for and follows every later change to a node. Static rules judge
 * each value once, and counters count by domain. */
#ifndef SCHED_ENGINE_TOPOLOGY_H
#define SCHED_ENGINE_TOPOLOGY_H

#include "sched/engine/cluster.h"

enum {
    NO_DOMAIN = 0 /* of a vacant slot, or a node that lacks the key */
};

struct domain {
    const void *value; /* NULL when unused */
    uint32_t node_count;
    /* The exclusive or of its nodes' ids, which names the node of a domain that has one.
     * In an unused domain, the next unused one. */
    uint32_t link;
};

struct topology {
    const char *key;
    uint32_t *domain_of;        /* by node; a node with several values goes by its first */
    VEC(struct domain) domains; /* NO_DOMAIN is a placeholder */
    struct map by_value;
    size_t usual_place; /* of the key among a node's labels, when it was last found */
    uint32_t first_unused;
    uint32_t lone_domains, shared_domains; /* with one node, and with more */
    bool has_many_values;                  /* some node has had several */
};

/* A NULL key gives a single domain of all nodes. Returns NULL when memory runs out. The topology
 * is lent until a node changes. */
const struct topology *topology_get(struct cluster *cluster, const char *key);

bool topologies_extend(struct cluster *cluster, uint32_t new_block_room);
void topologies_update_node(struct cluster *cluster, node_id node);
void topologies_free(struct cluster *cluster);

#endif
