/* A topology divides the nodes into domains by one label key, with one domain for each distinct
 * value. For example, the domains of topology.kubernetes.io/zone are the zones.
 *
 * A topology is built on first use, and then kept up to date as nodes change. It lets a node
 * selector be evaluated once for each value, and counters count tasks by its domains. */
#ifndef SCHED_ENGINE_TOPOLOGY_H
#define SCHED_ENGINE_TOPOLOGY_H

#include "sched/engine/cluster.h"

enum {
    NO_DOMAIN = 0 /* the domain of a vacant slot, or of a node that lacks the key */
};

struct domain {
    const void *value; /* the label's value; NULL if the domain is unused */
    uint32_t node_count;
    /* The XOR of the ids of the domain's nodes, which is the node's id if there is only one. In an
     * unused domain, this is the next unused domain. */
    uint32_t link;
};

struct topology {
    const char *key;
    /* Each node's domain. If a node has several values for the key, the first counts. Input can
     * name any number of keys that no node has, so until one has, this is the cluster's
     * `no_domains`. */
    uint32_t *domain_of;
    VEC(struct domain) domains; /* the entry at NO_DOMAIN is always empty */
    struct map by_value;
    size_t last_position; /* the key's position in a node's labels when it was last found */
    uint32_t first_unused;
    uint32_t lone_domains, shared_domains; /* how many have exactly one node, and more than one */
    bool has_many_values;                  /* some node has had several values for the key */
    bool is_counted;                       /* a counter has used this topology */
};

/* What a change to a node's labels means for those who have read a topology, mildest first. */
enum topology_change {
    TOPOLOGY_KEEPS_SHAPE,
    /* A topology got its first domain, lost its last, or got a node with several values. Or one
     * that is counted did so for its lone or its shared domains, or needs more bits for a domain's
     * id. */
    TOPOLOGY_CHANGES_SHAPE,
    /* A counted domain went from one node to two or back, or memory ran out and all topologies were
     * freed. */
    TOPOLOGY_BREAKS_COUNTERS,
};

/* Returns the topology of `key`, or NULL when memory runs out. A NULL key gives a single domain of
 * all nodes. The pointer is valid until a node changes, or for as long as the cache lasts. */
const struct topology *topology_get(struct cluster *cluster, const char *key);

/* Grows all topologies to hold more blocks of nodes. Returns false when memory runs out. */
bool topologies_extend(struct cluster *cluster, uint32_t new_block_capacity);
/* Updates all topologies after a node's definition has changed. */
enum topology_change topologies_update_node(struct cluster *cluster, node_id node);
void topologies_free(struct cluster *cluster);

#endif
