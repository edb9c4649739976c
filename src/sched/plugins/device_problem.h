/* What a task needs of the allocator, and the result on each node. It is private to the allocator.
 *
 * Tasks whose claims differ only in their names share one problem, even across task classes. A
 * node is searched again only after its devices, or a shared pool that matters, have changed.
 * Nodes that offer only shared devices, and reach the same ones, share one search. */
#ifndef SCHED_PLUGINS_DEVICE_PROBLEM_H
#define SCHED_PLUGINS_DEVICE_PROBLEM_H

#include "sched/plugins/device_search.h"

struct device_outcome {
    uint64_t found_at; /* on the inventories' clock */
    float breakage;    /* only if the order is DEVICES_FULLEST_FIRST */
    uint16_t score;    /* from the requests' `top_score` */
    uint8_t reason;    /* REASON_NONE, REASON_DEVICES, or one of the two reasons after it */
};

struct device_problem {
    struct cluster *cluster;
    LIST(struct device_claim) claims; /* without their names */
    enum device_order order;
    bool *is_allocated; /* by claim, for the task that asked last */
    struct device_outcome *outcomes;
    /* By node, once it is needed: the outcome that it shares with other nodes, or NULL. */
    struct outcome_link {
        struct device_outcome *common;
        uint64_t found_at;
    } * links;
    uint64_t valid_from; /* earlier outcomes are out of date on all nodes */
    /* These say how a result depends on other nodes. They are never cleared. */
    bool reads_shared_pools, may_have_errors;
    uint64_t surveyed_at;
    /* The nodes on which the search ended in an error at `errors_found_at`. */
    node_id *error_nodes;
    size_t error_count;
    uint64_t errors_found_at;
};

/* One task class's view of a problem. */
struct device_task {
    struct device_problem *problem;
    const struct device_needs *needs;
    bool has_named_claims, may_preempt;
};

/* Returns what a spec asks in CLAUSE_DEVICES, if its profile filters by that. Its `needs` is NULL
 * if it asks nothing, and its `problem` is also NULL when memory runs out. */
struct device_task device_task_of(struct cluster *cluster, const struct spec *spec);

/* For a score: returns the same, in memory that lasts as long as the task class, or NULL. */
const struct device_task *prepare_device_task(struct preparation *p);

/* Brings `may_have_errors` up to date after nodes have changed. */
void device_problem_survey(struct device_problem *problem);

/* Tells the problem which of the task's claims are allocated now. Call it before any of the rest.
 */
void device_task_select(const struct device_task *task);

/* Searches a node. Returns whether `out` has a solution. */
bool device_problem_solve(const struct device_problem *problem, node_id node,
                          struct device_search *out);
void device_problem_refresh(struct device_problem *problem, node_id node);
/* Brings `error_nodes` up to date. The problem must have `may_have_errors`. */
void device_problem_find_errors(struct device_problem *problem);

/* Returns the outcome on a node that exists. */
static inline const struct device_outcome *device_outcome_on(struct device_problem *problem,
                                                             node_id node)
{
    const struct device_inventories *all = problem->cluster->cache.devices;
    uint64_t found_at = problem->outcomes[node].found_at;
    if (found_at < all->nodes[node].changed_at || found_at < problem->valid_from ||
        (problem->reads_shared_pools && found_at < all->shared_changed_at))
        device_problem_refresh(problem, node);
    return &problem->outcomes[node];
}

/* Returns whether the task's result on a node depends on more than that node. */
static inline bool device_task_is_relative(const struct device_task *task)
{
    return task->has_named_claims || task->problem->reads_shared_pools;
}

#endif
