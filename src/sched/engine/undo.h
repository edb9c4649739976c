/* Between the calls that change a cluster and the transactions that undo them.
 *
 * Each call first does all that can fail, then logs, then applies. The apply steps cannot fail
 * and are their own inverses, which is what lets a rollback be infallible. */
#ifndef SCHED_ENGINE_UNDO_H
#define SCHED_ENGINE_UNDO_H

#include "sched/engine/cluster.h"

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
    } kind;
    task_id task;
    node_id node;
    const void *atom; /* the old definition, the old grants or the budget's name */
    int64_t number;   /* the old expiry or allowance, or whether the node was shut */
};

struct grant_use {
    const struct grant *grant;
    size_t holders;
};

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

void apply_node(struct cluster *cluster, node_id node, const struct node_def *def);
void apply_disabled(struct cluster *cluster, node_id node, bool is_shut);
void apply_bind(struct cluster *cluster, task_id id, node_id node, LIST(struct grant) grants);
void apply_unbind(struct cluster *cluster, task_id id);
void apply_hold(struct cluster *cluster, task_id id, node_id node, int64_t expires,
                LIST(struct grant) parts);
void apply_budget(struct cluster *cluster, const char *name, int64_t allowed);
void apply_removed(struct cluster *cluster, task_id id, bool removed);
/* Frees the slot of a task that is removed. */
void apply_release(struct cluster *cluster, task_id id);

#endif
