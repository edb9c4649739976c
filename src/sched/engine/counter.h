/* A counter tells how many bound tasks that match a selector are in each domain of a topology, such
 * as the number of web pods in each zone. Spreading, affinity and host ports use counters.
 *
 * A counter lives in the cache, and is updated on every bind and unbind. It is a hash map while few
 * domains have tasks and an array once many do, so its size depends on its tasks and not on the
 * size of the cluster. */
#ifndef SCHED_ENGINE_COUNTER_H
#define SCHED_ENGINE_COUNTER_H

#include "sched/engine/sparse_nodeset.h"
#include "sched/engine/topology.h"

/* What to count. `topology` is a label key, or NULL for a single domain of all nodes. */
struct counter_def {
    selector selector;
    const char *topology;
    const matcher *scope; /* only tasks on nodes that meet all of these matchers count */
    bool tracks_min;
};

struct counter {
    const struct topology *topology;
    const uint64_t *scope;
    /* The counts of the first `dense_count` domains are in `dense`, and the others in `sparse`. */
    int32_t *dense;
    uint32_t dense_count;
    uint32_t occupied; /* the number of domains whose count is above 0 */
    struct map sparse;
    /* The nodes that are alone in their domain, as under a host name, and have a count above 0. */
    struct sparse_nodeset lone_nodes;
    int64_t total;
    uint64_t changes;
    int64_t lowest_priority; /* no counted task has a lower priority */

    /* These are kept only if `tracks_min` is set: the number of domains that have a node in scope,
     * the lowest count among those domains, and how many domains have each count. */
    bool tracks_min;
    uint32_t domain_count;
    int32_t min_count;
    VEC(uint32_t) histogram;
    struct counter *next_in_scope; /* the next such counter with the same topology and scope */

    /* The next counter in the cache's list. */
    struct counter *older;
};

/* Returns the counter for `def`, and creates it if needed. Returns NULL when memory runs out. */
const struct counter *counter_get(struct cluster *cluster, struct counter_def def);
/* Returns a counter of the bound tasks that have `term`, by the term's topology. */
const struct counter *counter_of_tasks_with_term(struct cluster *cluster,
                                                 const struct affinity_term *term);

static inline int32_t counter_in_domain(const struct counter *counter, uint32_t domain)
{
    if (domain < counter->dense_count)
        return counter->dense[domain];
    const struct map_slot *slot = map_find(&counter->sparse, domain);
    return slot ? (int32_t)slot->number : 0;
}

static inline uint32_t counter_domain(const struct counter *counter, node_id node)
{
    return counter->topology->domain_of[node];
}

/* Returns the count in the node's domain, or 0 if the node lacks the topology's key. */
static inline int32_t counter_at_node(const struct counter *counter, node_id node)
{
    return counter_in_domain(counter, counter_domain(counter, node));
}

/* Iterates in no fixed order: returns the next count above 0, and writes its domain. Returns 0 at
 * the end. `*cursor` starts at 0. */
int32_t counter_next(const struct counter *counter, size_t *cursor, uint32_t *domain);

/* Returns the counters in the cache whose selectors match the group. A bound task counts in such a
 * counter if its node is in the scope and has a domain. The list is incomplete if the cache has
 * become invalid. */
const struct counter_list *counters_of_group(struct cluster *cluster, struct replica_group *group);
/* Updates all counters after a task of the group was bound (+1) or unbound (-1). */
void counters_update(struct cluster *cluster, struct replica_group *group, node_id node, int sign);
/* Takes a node and its tasks out of all counters (-1) before its labels change, or puts them back
 * (+1) once the topologies and node sets have been updated. */
void counters_update_node(struct cluster *cluster, node_id node, int sign);
void counters_free(struct cache *cache);

#endif
