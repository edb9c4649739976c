/* The state of devices that belongs to no node or task: the shared pools, and the allocations of
 * named claims. A transaction can undo both. See device_model.h for the records. */
#ifndef SCHED_ENGINE_DEVICE_GRANTS_H
#define SCHED_ENGINE_DEVICE_GRANTS_H

#include "sched/engine/cluster.h"

/* Replaces the pools that several nodes reach. They are searched in order, after a node's own. A
 * change clears the cache. */
stow_status cluster_set_shared_pools(struct cluster *cluster, LIST(struct device_pool) pools);

/* Keeps a named claim allocated whether or not a bound task has it. `grant` has the claim's name
 * and `devices`, and replaces the grant that was pinned before. NULL only removes that one. */
stow_status device_claim_pin(struct cluster *cluster, const char *claim, const struct grant *grant);

/* Returns a named claim's grant: the pinned one, or else that of a bound task, or else NULL. Unless
 * `task_count` is NULL, it receives the number of bound tasks that have the claim. */
const struct grant *device_claim_find(const struct cluster *cluster, const char *claim,
                                      size_t *task_count);

/* The rest is private to the engine. */

/* Makes sure that device_grant_account() can add a user of the grant without allocating. */
bool device_grant_reserve(struct cluster *cluster, const struct grant *grant);
/* Adds (+1) or removes (-1) a task on `node` as a user of the grant. */
void device_grant_account(struct cluster *cluster, const struct grant *grant, node_id node,
                          int sign);
/* Forgets the claims that are not allocated, and marks the atoms of all else. */
void device_grants_collect(struct cluster *cluster);
void device_grants_free(struct cluster *cluster);

#endif
