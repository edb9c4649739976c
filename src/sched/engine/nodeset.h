/* Node sets: the nodes whose labels meet a constraint, as one bit for each node. A set is computed
 * once for each distinct constraint, and cached. */
#ifndef SCHED_ENGINE_NODESET_H
#define SCHED_ENGINE_NODESET_H

#include "sched/engine/cluster.h"

/* Returns the cached set of nodes that meet all matchers of a list, or NULL when memory runs out.
 * The set follows changes to nodes. */
const uint64_t *nodeset_of_all(struct cluster *cluster, const matcher *matchers);
/* Works like nodeset_of_all(), for one matcher. If every node meets it, the result is
 * `cluster->present` itself, so that callers can skip the test. Only a task class may keep that. */
const uint64_t *nodeset_of(struct cluster *cluster, matcher wanted);

/* Updates the node's bit in all cached sets. Returns false if the node is missing from a set for
 * which nodeset_of() has returned `cluster->present`. */
bool nodesets_update_node(struct cluster *cluster, node_id node);

/* Writes the nodes that meet `wanted` to `out`, without caching them. Returns false when memory
 * runs out. */
bool nodeset_compute(struct cluster *cluster, matcher wanted, uint64_t *out);

#endif
