/* The internal interface between the calls that change a cluster and the transactions that undo
 * them.
 *
 * Each call first does everything that can fail, then records an undo entry, and then calls an
 * apply_*() function. Those functions cannot fail, and a rollback calls them again with the old
 * values. That is why a rollback cannot fail. */
#ifndef SCHED_ENGINE_UNDO_H
#define SCHED_ENGINE_UNDO_H

#include "sched/engine/cluster.h"

/* What is needed to undo one change. */
struct undo {
    enum {
        UNDO_NODE,
        UNDO_DISABLE,
        UNDO_ADD,
        UNDO_REMOVE,
        UNDO_BIND,
        UNDO_UNBIND,
        UNDO_HOLD,
        UNDO_BUDGET,
        UNDO_ARRIVAL,
        UNDO_CREATED,
        UNDO_STARTED,
        UNDO_SHARED_POOLS,
        UNDO_PIN,
        UNDO_UNPINNED,
    } kind;
    task_id task;
    node_id node;
    const void *atom; /* the old definition, grants or pools, or the name of a budget or claim */
    int64_t number; /* the old expiry, budget, arrival or time, or whether the node was disabled */
};

/* A grant, and the number of bound tasks that have it. */
struct grant_use {
    const struct grant *grant;
    size_t task_count;
};

/* Reserves space for undo entries, so that undo_record() cannot fail. */
static inline bool undo_reserve(struct cluster *cluster, size_t entries)
{
    return !cluster->transaction_depth ||
           vec_reserve(&cluster->undo, cluster->undo.count + entries);
}

static inline void undo_record(struct cluster *cluster, struct undo entry)
{
    if (cluster->transaction_depth)
        vec_put(&cluster->undo, entry);
}

/* Makes sure that the task has an entry in the cluster's `queueing`. Returns false when memory runs
 * out. */
bool reserve_queueing(struct cluster *cluster, task_id id);

void apply_node(struct cluster *cluster, node_id node, const struct node_def *def);
void apply_disabled(struct cluster *cluster, node_id node, bool is_disabled);
void apply_bind(struct cluster *cluster, task_id id, node_id node, LIST(struct grant) grants);
void apply_unbind(struct cluster *cluster, task_id id);
void apply_hold(struct cluster *cluster, task_id id, node_id node, int64_t expires,
                LIST(struct grant) node_grants);
void apply_budget(struct cluster *cluster, const char *name, int64_t allowed);
void apply_shared_pools(struct cluster *cluster, LIST(struct device_pool) pools);
void apply_pin(struct cluster *cluster, const char *claim, const struct grant *grant);
/* Sets the arrival number or the time that the entry names. */
void apply_age(struct cluster *cluster, const struct undo *entry);
void apply_removed(struct cluster *cluster, task_id id, bool removed);
/* Frees the slot of a removed task. */
void apply_release(struct cluster *cluster, task_id id);

#endif
