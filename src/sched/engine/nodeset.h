/* Static rules as sets of nodes: one bit for each node, cached for each distinct constraint. */
#ifndef SCHED_ENGINE_NODESET_H
#define SCHED_ENGINE_NODESET_H

#include "sched/engine/cluster.h"

/* The nodes that meet all the matchers of a list. A set of every node is `cluster->present`
 * itself, so that callers can skip it. Returns NULL when memory runs out. Lives in the cache. */
const uint64_t *nodeset_of_all(struct cluster *cluster, const matcher *matchers);
const uint64_t *nodeset_of(struct cluster *cluster, matcher wanted);

/* Writes the nodes that meet `wanted` to `out`, without caching them. */
bool nodeset_compute(struct cluster *cluster, matcher wanted, uint64_t *out);

#endif
