/* A counter tells how many bound tasks that match a selector are in each domain of a topology, such
 * as the number of web pods in each zone. Spreading, affinity and host ports use counters.
 *
 * A counter lives in the cache, and is updated on every bind and unbind. It is a hash map while few
 * domains have tasks and an array once many do, so its size depends on its tasks and not on the
 * size of the cluster. */
#ifndef SCHED_ENGINE_COUNTER_H
#define SCHED_ENGINE_COUNTER_H

#include "base/core/bits.h"
#include "sched/engine/topology.h"

enum {
    COUNTER_BLOOM_WORDS = 32
};

/* What to count. `topology` is a label key, or NULL for a single domain of all nodes. */
struct counter_def {
    selector selector;
    const char *topology;
    const matcher *scope; /* only tasks on nodes that meet all of these matchers count */
    int64_t tracks_min;
};
ATOM_LAYOUT(struct counter_def, LINKS(selector, topology, scope), NUMBERS(tracks_min));

struct counter {
    const struct topology *topology;
    const uint64_t *scope;
    int32_t *dense; /* indexed by domain; NULL while `sparse` is in use */
    struct map sparse;
    /* A Bloom filter of the domains that have ever had a task. It avoids most lookups in
     * `sparse`. */
    uint64_t maybe_occupied[COUNTER_BLOOM_WORDS];
    int64_t total;
    uint64_t changes;

    /* These are kept only if `tracks_min` is set: the number of domains that have a node in scope,
     * the lowest count among those domains, and how many domains have each count. */
    bool tracks_min;
    uint32_t domain_count;
    int32_t min_count;
    VEC(uint32_t) histogram;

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
    if (counter->dense)
        return counter->dense[domain];
    if (!(counter->maybe_occupied[domain / 64 % COUNTER_BLOOM_WORDS] & BIT(domain)))
        return 0;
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

/* Updates all counters after a task with these labels was bound (+1) or unbound (-1). */
void counters_update(struct cluster *cluster, label_list labels, node_id node, int sign);
void counters_free(struct cache *cache);

#endif
