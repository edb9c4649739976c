/* libstowplan: decides which node runs each task.
 *
 * Describe nodes and tasks to a cluster, then ask for a plan. The library does no I/O, reads no
 * clock, starts no thread and has no global state: use one thread for each cluster. Inputs are
 * copied. A call that fails changes nothing, and explains itself in `err`, which may be NULL.
 * A pointer to a handle, a struct or a result may be NULL only where that is said.
 *
 * Every node is judged, by kube-scheduler's filters and scores. The resources "cpu" and "memory"
 * are scored; any other only has to fit. Nothing is implied: to limit or spread tasks by number,
 * have each request one of some resource. A cluster can name 1,024 resources in its lifetime.
 * Equal scores go to the node in the lowest slot, which is the order of adding until a node is
 * removed. */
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

/* STOW_VERSION of the library that is running. */
STOW_API const char *stow_version(void);

typedef struct stow_cluster stow_cluster;
typedef struct stow_plan stow_plan;

/* The lists below end with an entry whose first field is NULL. A NULL list is empty, and an
 * empty selector matches everything. */

typedef struct stow_amount {
    const char *resource;
    int64_t value; /* in the resource's smallest unit, and not negative */
} stow_amount;

/* As the key of a node selector or a topology: the node's name, which every node has. */
#define STOW_KEY_NODE "stowplan/node"

/* A value may be NULL only where that is said. A node or a task has each key once. */
typedef struct stow_label {
    const char *key, *value;
} stow_label;

/* Keeps matching tasks even across the values of a node label, and off nodes that lack it. */
typedef struct stow_spread {
    const char *topology_key;
    const stow_label *selector;
    int32_t max_skew; /* at least 1 */
} stow_spread;

/* Keeps a task apart from matching tasks, and them from it, by the value of a node label.
 * It does nothing on a node that lacks the label. */
typedef struct stow_avoid {
    const char *topology_key;
    const stow_label *selector;
} stow_avoid;

/* Where a struct begins with `size`, set that to its sizeof and zero what you do not use: later
 * versions may add fields. Any other struct that you fill in never changes. */

typedef struct stow_cluster_options {
    uint32_t size;
    const char *vector_path; /* "avx512", "avx2" or "portable"; NULL for the fastest */
} stow_cluster_options;

typedef struct stow_node {
    uint32_t size;
    const char *name;
    const stow_amount *capacity;
    const stow_label *labels;
    const stow_label *taints; /* only tasks that tolerate them all come here; NULL values are "" */
} stow_node;

typedef struct stow_task {
    uint32_t size;
    const char *name;
    const stow_amount *requests;
    const stow_label *labels;
    const stow_label *node_selector; /* labels that its node must have */
    const stow_label *tolerations;   /* a NULL value tolerates any */
    const stow_spread *spread;
    const stow_avoid *avoid;
    int32_t priority; /* it may evict tasks with a lower one */
    const char *node; /* where it runs already, fit or not; NULL while it is pending */
} stow_task;

/* `opts` may be NULL. `*out` is NULL on failure. */
STOW_API stow_status stow_cluster_create(stow_cluster **out, const stow_cluster_options *opts,
                                         stow_error *err);
STOW_API void stow_cluster_free(stow_cluster *cluster);

/* Adds a node, or replaces the one of the same name, which keeps its tasks. */
STOW_API stow_status stow_node_put(stow_cluster *cluster, const stow_node *node, stow_error *err);
/* STOW_EBUSY while it has tasks. */
STOW_API stow_status stow_node_remove(stow_cluster *cluster, const char *name, stow_error *err);

STOW_API stow_status stow_task_add(stow_cluster *cluster, const stow_task *task, stow_error *err);
STOW_API stow_status stow_task_remove(stow_cluster *cluster, const char *name, stow_error *err);
/* Records that a task now runs on `node`, fit or not; NULL makes it pending again. */
STOW_API stow_status stow_task_bind(stow_cluster *cluster, const char *task, const char *node,
                                    stow_error *err);

/* What a plan does with one task. Later versions may add fields. */
typedef struct stow_decision {
    const char *task;
    const char *node;         /* NULL if it fits nowhere */
    const char *evicted_from; /* NULL for a task that was pending */
} stow_decision;

typedef struct stow_plan_options {
    uint32_t size;
    bool never_evicts; /* priorities then only order the pending tasks */
} stow_plan_options;

/* Places the pending tasks, higher priority first and then in order of adding, and leaves
 * `cluster` as it was. A task that fits nowhere is part of the plan, not a failure. Release `*out`
 * with stow_plan_free(); it is NULL on failure. `opts` may be NULL. */
STOW_API stow_status stow_plan_create(stow_plan **out, stow_cluster *cluster,
                                      const stow_plan_options *opts, stow_error *err);
STOW_API void stow_plan_free(stow_plan *plan);

/* The pending tasks come first, in order of adding, then the evicted ones, each of which the
 * plan tries to place again. */
STOW_API size_t stow_plan_count(const stow_plan *plan);
/* Lent until the plan is freed. NULL past the last. */
STOW_API const stow_decision *stow_plan_decision(const stow_plan *plan, size_t index);

#ifdef __cplusplus
}
#endif

#endif
