/* Volcano's description of the network, and of what a PodGroup asks of it. */
#ifndef KUBE_OBJECTS_NETWORK_TOPOLOGY_H
#define KUBE_OBJECTS_NETWORK_TOPOLOGY_H

#include "kube/objects/field.h"

enum {
    NO_TIER = -1
};

/* A `networkTopology`. An atom. */
struct network_topology {
    const char *tier_name;
    int64_t tier; /* the highest that is allowed, or NO_TIER */
    int64_t is_soft;
};
ATOM_LAYOUT(struct network_topology, LINKS(tier_name), NUMBERS(tier, is_soft));

/* An entry of a PodGroup's `subGroupPolicy`. An atom. */
struct subgroup_policy {
    const char *name;
    selector selector;
    LIST(char) keys;
    const struct network_topology *topology; /* may be NULL */
    int64_t size, min_count;
};
ATOM_LAYOUT(struct subgroup_policy, LINKS(name, selector, keys, topology),
            NUMBERS(size, min_count));

struct hyper_node {
    struct object object;
    const char *tier_name;
    matcher nodes;       /* NULL if it has no nodes of its own */
    LIST(char) children; /* the names of HyperNodes */
    int64_t tier;
};
ATOM_HOLDER(struct hyper_node, LINKS(tier_name, nodes, children), VALUES(object, tier));

/* Reads the field `networkTopology`. Returns NULL if it is absent. */
const struct network_topology *read_network_topology(struct reader *r, const struct doc *parent,
                                                     bool is_proposed);
LIST(struct subgroup_policy)
read_subgroup_policies(struct reader *r, const struct doc *spec, bool is_proposed);
/* Reads the `partitionPolicy` of a Job's task, as the policy that the Job's controller makes of it.
 * Returns NULL if it is absent. */
const struct subgroup_policy *read_partition_policy(struct reader *r, const struct doc *task,
                                                    const char *name, int64_t replicas);

#endif
