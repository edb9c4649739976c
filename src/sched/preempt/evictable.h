/* An index of what preemption by priority could evict from each node. All task classes share it.
 *
 * For each node it has the tasks in the order of eviction, with their amounts, and the sums of
 * those amounts by priority. The journal shows which nodes have changed. A node is indexed again
 * only when it is next read, and only up to the priority that the reader needs.
 *
 * Most victims have the cluster's lowest priority. So an empty index is first filled with only
 * those tasks, for all nodes at once, and a node gets the rest when a reader needs them. */
#ifndef SCHED_PREEMPT_EVICTABLE_H
#define SCHED_PREEMPT_EVICTABLE_H

#include "sched/engine/task_class.h"

enum {
    /* The index has the amounts of this many resources: the first that preemptors have requested.
     * A resource's position among them is its slot. */
    MAX_INDEXED_RESOURCES = 8,
    NOT_INDEXED = MAX_INDEXED_RESOURCES,
    MAX_PRIORITY_LEVELS = 4,
    PREFETCHED_TASKS = 4, /* few dry runs read more of a node */
};

struct evictable_task {
    int64_t priority, started;
    uint64_t arrival;
    union {
        const struct replica_group *group; /* while the node is being indexed */
        const char *budget;                /* the first of its budgets, or NULL */
    };
    task_id task;
    /* For priority_cost.c: how many disruptions of `budget` it takes to evict this task after the
     * more important tasks, and two flags that a dry run sets. */
    uint32_t disruptions : 29;
    bool breaks_budget : 1, is_victim : 1;
    bool has_grants : 1;
};

/* How much of one resource some tasks use. */
struct level_amounts {
    int64_t sum, largest, second_largest;
    int64_t largest_started; /* when the task that uses the most has started */
};

/* A summary of a node's tasks of one priority and all lower priorities. A node's last possible
 * level also includes the indexed tasks of all higher priorities in its `amounts`. */
struct priority_level {
    int64_t priority;               /* INT64_MAX if the node has no such level, nor any later one */
    int64_t latest_start;           /* among the tasks of exactly this priority */
    struct level_amounts amounts[]; /* by slot */
};

struct evictable_node {
    uint32_t task_count, capacity;
    bool has_overlapping_budgets; /* some task has more than one */
    struct evictable_task *tasks; /* the least important first */
    int64_t *amounts;             /* for each task, by slot; in the same allocation as `tasks` */
    /* All the tasks that the node had when it was last listed, which are worth prefetching. */
    VEC(task_id) last_listed;
    int64_t disruptions_up_to; /* the highest priority that the tasks' `disruptions` count */
};

struct evictable {
    struct cache_table table;
    uint64_t position; /* how far the journal has been read */
    size_t node_slots, resource_count, level_bytes;
    uint8_t slot_of[MAX_RESOURCES];
    struct evictable_node *nodes;
    /* For each node, the priority up to which all its tasks are indexed. It is INT64_MIN if the
     * node has changed. */
    int64_t *indexed_up_to;
    bool is_empty;
    /* The set of budgets of the tasks that indexing has left out. */
    struct map unindexed_budgets;
    /* The lowest level of every node, then the second of every node, and so on. Most readers need
     * only the lowest, so they read memory in order. */
    char *levels;
    VEC(struct evictable_task) listed; /* scratch space for all the tasks of some nodes */
};

/* Returns the cluster's index, with the class's requests in it if there are slots for them. Returns
 * NULL when memory runs out. The index is valid until the cluster or its cache changes. */
struct evictable *evictable_get(struct cluster *cluster, const struct task_class *class);

/* Makes sure that the tasks up to `max_priority` are indexed on some nodes of a block. */
stow_status evictable_update(struct evictable *index, const struct cluster *cluster, node_id block,
                             uint64_t lanes, int64_t max_priority);

static inline struct priority_level *evictable_level(const struct evictable *index, node_id node,
                                                     size_t level)
{
    return (void *)(index->levels + (level * index->node_slots + node) * index->level_bytes);
}

/* Starts to load the first tasks of a node, for a reader that will need them soon. The compiler
 * would drop a call of a function that only prefetches. */
__attribute__((always_inline)) static inline void evictable_prefetch(const struct evictable *index,
                                                                     node_id node)
{
    const struct evictable_node *indexed = &index->nodes[node];
    for (size_t i = 0; i < indexed->task_count && i < PREFETCHED_TASKS; i++) {
        __builtin_prefetch(&indexed->tasks[i].task);
        __builtin_prefetch(indexed->amounts + i * index->resource_count);
    }
}

/* Writes, by slot, how much an updated node's tasks up to `max_priority` use. Returns whether there
 * is such a task. */
bool evictable_sum(const struct evictable *index, node_id node, int64_t max_priority,
                   int64_t *sums);

#endif
