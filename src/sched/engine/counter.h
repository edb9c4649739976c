/* Counters: how many bound tasks that match a selector each domain of a topology holds.
 *
 * A counter lives in the cache and follows every bind. It is a hash map while few domains have
 * tasks and an array once many do, so its size follows its tasks and not the cluster. */
#ifndef SCHED_ENGINE_COUNTER_H
#define SCHED_ENGINE_COUNTER_H

#include "base/core/bits.h"
#include "sched/engine/topology.h"

enum {
    COUNTER_BLOOM_WORDS = 32
};

struct counter_def {
    selector selector;
    const char *topology;
    const matcher *scope; /* only tasks on nodes that meet all of these count */
    int64_t tracks_min;
};
ATOM_LAYOUT(struct counter_def, LINKS(selector, topology, scope), NUMBERS(tracks_min));

struct counter {
    const struct topology *topology;
    const uint64_t *scope;
    int32_t *dense; /* by domain; NULL while `sparse` is in use */
    struct map sparse;
    uint64_t maybe_occupied[COUNTER_BLOOM_WORDS]; /* domains that ever had a task, folded: spares
                                               most lookups */
    int64_t total;
    uint64_t changes;

    /* With `tracks_min`: the domains that have a node in scope, the lowest count among them,
     * and how many have each count. */
    bool tracks_min;
    uint32_t domain_count;
    int32_t min_count;
    VEC(uint32_t) histogram;

    struct counter *older;
};

/* NULL when memory runs out. */
const struct counter *counter_get(struct cluster *cluster, struct counter_def def);
/* Counts the tasks that own `term`, by its topology. */
const struct counter *counter_of_owners(struct cluster *cluster, const struct affinity_term *term);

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

/* 0 on a node that lacks the key. */
static inline int32_t counter_at_node(const struct counter *counter, node_id node)
{
    return counter_in_domain(counter, counter_domain(counter, node));
}

void counters_update(struct cluster *cluster, label_list labels, node_id node, int sign);
void counters_free(struct cache *cache);

#endif
