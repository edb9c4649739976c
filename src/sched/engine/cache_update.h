/* Keeps the cache right when a node is added, replaced or removed. Only what the change touches is
 * updated:
 *
 *  - The node's bit in each node set, its values and its tasks' counts are updated at once.
 *  - Rankings and other tables find the node in the journal.
 *  - A task class is prepared again only if a plugin might now decide otherwise. For example, it
 *    left out a filter that every node passed, or the task's image has become much more common.
 *
 * Neither call can fail. If memory runs out, or an update would cost more than starting again, the
 * cache is cleared. */
#ifndef SCHED_ENGINE_CACHE_UPDATE_H
#define SCHED_ENGINE_CACHE_UPDATE_H

#include "sched/engine/topology.h"

/* The most far-reaching part of a definition that differs. */
enum node_change {
    CHANGE_OF_IMAGES,
    CHANGE_OF_CAPACITY,
    CHANGE_OF_LABELS, /* also a node that is added or removed */
};

/* Call this while the cluster still has the node's old definition. */
void cache_before_node_change(struct cluster *cluster, node_id node, enum node_change change);
/* Call this once the cluster and its topologies have the new definition. */
void cache_after_node_change(struct cluster *cluster, node_id node, enum node_change change,
                             enum topology_change topologies);

#endif
