/* libstowplan decides which node runs each task.
 *
 * Create a cluster, add nodes and tasks to it, and then ask for a plan.
 *
 * These conventions apply to every header of the library:
 * - The library does no I/O, reads no clock, starts no thread and has no global state. Only one
 *   thread at a time may use each handle.
 * - Inputs are copied, so you may free them as soon as a call returns.
 * - A call that fails changes nothing, and describes the failure in `err`, which may be NULL. Any
 *   call that returns a status can fail with STOW_ENOMEM, or with STOW_EINVAL for a malformed
 *   argument.
 * - A pointer to a handle, a struct or a result may be NULL only where its comment says so.
 *
 * A plan considers every node, using kube-scheduler's filters and scores. The resources "cpu" and
 * "memory" are scored; any other resource only has to fit. There are no implicit resources: to
 * limit or spread tasks by their number, have each task request one unit of some resource. A
 * cluster can use 1,024 resource names in its lifetime.
 *
 * Among nodes with equal scores, the node that was added first wins. A node that is added after a
 * removal takes the removed node's place in that order. */
#ifndef STOWPLAN_STOWPLAN_H
#define STOWPLAN_STOWPLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stowplan/status.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STOW_VERSION "0.1.0"
#define STOW_VERSION_NUMBER 100 /* major * 10000 + minor * 100 + patch */
#define STOW_API __attribute__((visibility("default")))

/* Returns the STOW_VERSION of the library that is linked at run time. */
STOW_API const char *stow_version(void);

/* A set of nodes and tasks. */
typedef struct stow_cluster stow_cluster;
/* The placements and evictions that would schedule a cluster's pending tasks. */
typedef struct stow_plan stow_plan;

/* A list is an array that ends with an entry whose first field is NULL. A NULL list is empty. A
 * selector is a list of labels that must all be present, so an empty selector matches
 * everything. */

/* An amount of one resource. A list of amounts names each resource at most once. */
typedef struct stow_amount {
    const char *resource;
    int64_t value; /* in the resource's smallest unit, and not negative */
} stow_amount;

/* A label key that every node has, whose value is the node's name. Use it in a node selector or as
 * a topology key. You cannot set this label yourself. */
#define STOW_KEY_NODE "stowplan/node"

/* A key and a value. The value may be NULL only where a comment says so. The labels of a node or a
 * task have each key at most once. */
typedef struct stow_label {
    const char *key, *value;
} stow_label;

/* A topology spread constraint. It spreads the tasks that match `selector` evenly over the values
 * of the node label `topology_key`, and keeps this task off nodes that lack the label. */
typedef struct stow_spread {
    const char *topology_key;
    const stow_label *selector;
    int32_t max_skew; /* the largest allowed difference in task counts; at least 1 */
} stow_spread;

/* An anti-affinity rule. This task and the tasks that match `selector` may not run on nodes that
 * have the same value of the label `topology_key`. The rule has no effect on a node that lacks the
 * label. */
typedef struct stow_avoid {
    const char *topology_key;
    const stow_label *selector;
} stow_avoid;

/* If a struct begins with `size`, set that field to the sizeof of the struct and zero the fields
 * that you do not use, because later versions may add fields. The other structs that you fill in
 * will never change. */

typedef struct stow_cluster_options {
    uint32_t size;
    /* The vector instructions to use: "avx512", "avx2" or "portable". NULL picks the fastest that
     * the processor supports. */
    const char *vector_path;
} stow_cluster_options;

/* A machine that runs tasks. Its name is unique in the cluster. */
typedef struct stow_node {
    uint32_t size;
    const char *name;
    const stow_amount *capacity;
    const stow_label *labels;
    /* A task must tolerate all of these taints to be placed on the node. A NULL value means "". */
    const stow_label *taints;
} stow_node;

/* A unit of work that runs on one node, like a pod. Its name is unique in the cluster. */
typedef struct stow_task {
    uint32_t size;
    const char *name;
    const stow_amount *requests;
    const stow_label *labels;
    const stow_label *node_selector; /* the labels that the task's node must have */
    const stow_label *tolerations;   /* a NULL value tolerates every value of the key */
    const stow_spread *spread;
    const stow_avoid *avoid;
    int32_t priority; /* the task may evict tasks that have a lower priority */
    /* The node where the task already runs, whether or not it fits there. NULL for a pending
     * task. */
    const char *node;
} stow_task;

/* Creates an empty cluster. `opts` may be NULL for the defaults. `*out` is NULL on failure. */
STOW_API stow_status stow_cluster_create(stow_cluster **out, const stow_cluster_options *opts,
                                         stow_error *err);
/* Frees a cluster, which may be NULL. Plans that were made from the cluster stay valid. */
STOW_API void stow_cluster_free(stow_cluster *cluster);

/* Adds a node, or replaces the node of the same name. A replaced node keeps its tasks. */
STOW_API stow_status stow_node_put(stow_cluster *cluster, const stow_node *node, stow_error *err);
/* Removes a node. Fails with STOW_ENOENT if there is no such node, and with STOW_EBUSY while the
 * node has tasks. */
STOW_API stow_status stow_node_remove(stow_cluster *cluster, const char *name, stow_error *err);

/* Adds a task. Fails with STOW_EEXIST if the name is taken, and with STOW_ENOENT if `task->node`
 * names no node. */
STOW_API stow_status stow_task_add(stow_cluster *cluster, const stow_task *task, stow_error *err);
/* Removes a pending or running task. Fails with STOW_ENOENT if there is no such task. */
STOW_API stow_status stow_task_remove(stow_cluster *cluster, const char *name, stow_error *err);
/* Records that a task now runs on `node`, whether or not it fits there. A NULL node makes the task
 * pending again. Fails with STOW_ENOENT if the task or the node does not exist. */
STOW_API stow_status stow_task_bind(stow_cluster *cluster, const char *task, const char *node,
                                    stow_error *err);

/* What a plan does with one task. Later versions may add fields. */
typedef struct stow_decision {
    const char *task;
    const char *node;         /* where the plan puts the task; NULL if it fits nowhere */
    const char *evicted_from; /* the node that the task must leave; NULL if it was pending */
} stow_decision;

typedef struct stow_plan_options {
    uint32_t size;
    bool never_evicts; /* if true, priorities only set the order of the pending tasks */
} stow_plan_options;

/* Plans where the pending tasks go, and leaves `cluster` unchanged. Tasks are placed in order of
 * priority, and then in the order in which they were added. A task that fits nowhere is part of the
 * plan, not a failure. To apply the plan, call stow_task_bind() for each decision.
 *
 * `opts` may be NULL for the defaults. Release `*out` with stow_plan_free(); it is NULL on
 * failure. */
STOW_API stow_status stow_plan_create(stow_plan **out, stow_cluster *cluster,
                                      const stow_plan_options *opts, stow_error *err);
/* Frees a plan, which may be NULL. */
STOW_API void stow_plan_free(stow_plan *plan);

/* Returns the number of decisions in the plan. The pending tasks come first, in the order in which
 * they were added. The evicted tasks follow; the plan tries to place each of them again. */
STOW_API size_t stow_plan_count(const stow_plan *plan);
/* Returns the decision at `index`, or NULL past the last one. The decision and its strings are
 * valid until the plan is freed. */
STOW_API const stow_decision *stow_plan_decision(const stow_plan *plan, size_t index);

#ifdef __cplusplus
}
#endif

#endif
