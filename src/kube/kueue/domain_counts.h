/* Counts how many pods of one shape each topology domain of a flavor could take, as Kueue does: by
 * requests, taints and node selectors alone.
 *
 * Preemption asks again after each job that it takes away or puts back. So the counts of recent
 * shapes are kept, and catch up with the nodes that have changed. */
#ifndef KUBE_KUEUE_DOMAIN_COUNTS_H
#define KUBE_KUEUE_DOMAIN_COUNTS_H

#include "kube/kueue/state.h"

struct kueue_domain {
    /* Its children in the next level, or for the narrowest level its nodes in `members`. */
    uint32_t first, count;
    uint32_t parent;
    bool matches;               /* for the narrowest level: the pods may go there */
    int64_t pods, slices;       /* how many it could take */
    int64_t pods_beside_leader; /* -1 if the leader does not fit */
};

struct kueue_member {
    node_id node;
    const char *path[KUEUE_MAX_LEVELS + 1]; /* its value at each level, and then NULL */
};

struct kueue_domain_list {
    struct kueue_domain *at;
    size_t count, capacity;
};

/* The domains of one flavor. Those of each level are in the order of their paths. */
struct kueue_domains {
    const struct kueue_topology *topology;
    size_t depth;
    bool ends_in_hosts;
    VEC(struct kueue_member) members;
    struct kueue_domain_list levels[KUEUE_MAX_LEVELS]; /* with no counts */
    uint32_t *leaf_of; /* for each node: 1 + its narrowest domain, or 0 */
    VEC(struct domain_counts *) counts;
    size_t replacements; /* how many counts have given way to others */
};

/* What one pod takes on a node. */
struct pod_demand {
    VEC(struct amount) amounts;
    bool is_unmet; /* it requests something that no node has */
};

/* All that the counts depend on. It has no padding. */
struct counted_shape {
    quantities requests, leader_requests;
    LIST(struct toleration) tolerations;
    selector node_selector;
    matcher required_nodes;
    int64_t has_leader, slice_level, slice_size;
};

struct domain_counts {
    const struct kueue_domains *tree;
    struct counted_shape shape;
    struct pod_demand of_worker, of_leader;
    struct kueue_domain_list levels[KUEUE_MAX_LEVELS];
    uint64_t seen; /* how many changes to nodes it reflects */
};

/* Returns the present counts, which last until the next call. */
const struct domain_counts *domain_counts_of(struct kueue *kueue, const struct kueue_flavor *flavor,
                                             const struct counted_shape *shape);
/* Forgets what is known of the nodes. */
void domain_counts_forget(struct kueue *kueue);

#endif
