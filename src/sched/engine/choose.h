/* The engine's entry point: chooses the best node for a task, and assigns the task to it. */
#ifndef SCHED_ENGINE_CHOOSE_H
#define SCHED_ENGINE_CHOOSE_H

#include "sched/engine/task_class.h"

/* Chooses a node for a pending task: the feasible node with the highest total score, with ties
 * going to the lowest id. Writes NO_NODE if the task fits nowhere. If the task has a hold on a node
 * and fits there, that node wins without being scored. Under a perturbation, a feasible node with a
 * lower score may win. Changes nothing but the cache. */
stow_status choose_node(struct cluster *cluster, task_id task, node_id *out);

/* Works like choose_node(), but considers only the nodes of a set. */
stow_status choose_node_among(struct cluster *cluster, task_id task, const uint64_t *among,
                              node_id *out);

/* A score that no plugin can give, because it depends on more than the task and the cluster. */
struct added_score {
    /* Adds the score of feasible->nodes[i] to totals[i]. It is shown every feasible node. */
    void (*add)(const void *context, const struct feasible_nodes *feasible, double *totals);
    const void *context;
};

/* Works like choose_node_among(), with one more score unless `added` is NULL. */
stow_status choose_node_adding(struct cluster *cluster, task_id task, const uint64_t *among,
                               const struct added_score *added, node_id *out);

/* Hints that many tasks like this one will follow, so that the first choice builds a ranking at
 * once. */
stow_status choose_expect_many(struct cluster *cluster, task_id task);

/* Binds a task to a node where it fits, gives it the grants that it needs, and drops its hold. */
stow_status task_assign(struct cluster *cluster, task_id task, node_id node);

#endif
