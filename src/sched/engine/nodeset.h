/* Node sets: the nodes whose labels meet a constraint, as one bit for each node. A set is computed
 * once for each distinct constraint, and cached. */
#ifndef SCHED_ENGINE_NODESET_H
#define SCHED_ENGINE_NODESET_H

#include "sched/engine/cluster.h"

/* Returns the cached set of nodes that meet all matchers of a list, or NULL when memory runs out.
 * If every node does, the result is `cluster->present` itself, so that callers can skip the
 * test. */
const uint64_t *nodeset_of_all(struct cluster *cluster, const matcher *matchers);
/* Works like nodeset_of_all(), for one matcher. */
const uint64_t *nodeset_of(struct cluster *cluster, matcher wanted);

/* Writes the nodes that meet `wanted` to `out`, without caching them. Returns false when memory
 * runs out. */
bool nodeset_compute(struct cluster *cluster, matcher wanted, uint64_t *out);

#endif
