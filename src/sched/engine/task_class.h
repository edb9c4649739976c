/* A task class is an equivalence class of tasks that schedule alike, with the filters and scores
 * that the plugins have prepared for them.
 *
 * Two tasks are in one class if they have the same spec and every relevant selector gives the same
 * result for both. So a label that no selector reads costs nothing, and a new selector splits a
 * class only if it matches just some of its tasks. */
#ifndef SCHED_ENGINE_TASK_CLASS_H
#define SCHED_ENGINE_TASK_CLASS_H

#include "sched/engine/plugin.h"

/* Something that relative filters or scores read about each node (see plugin.h). Exactly one member
 * is set. */
struct node_input {
    const uint64_t *set;
    const struct node_values *values;
    const struct counter *counter;
};

/* What is known about a class that has failed to find a node. See no_fit.h. */
struct no_fit {
    bool has_failed;
    bool holds;          /* the local filters rejected every node at `position` */
    uint64_t position;   /* in the journal */
    node_id last_passed; /* a node that those filters once passed */
};

struct task_class {
    const struct spec *spec;
    const struct filter *filters;
    const struct score *scores;
    const struct node_input *inputs;
    size_t filter_count, score_count, input_count;
    size_t filter_input_count; /* filters read only the first this many inputs */
    /* `has_node_grants` means that some grants are parts of the node, which holds may reserve. */
    bool has_relative_filter, has_relative_score, has_slow_score, has_grants, has_node_grants;
    bool reads_everything, reads_each_node;
    bool is_bounded;  /* every local score has an upper bound, as the search needs */
    bool reads_tasks; /* some filter reads more about bound tasks than their amounts */
    /* The cache's `node_updates` when the class was last known to be current. */
    uint64_t checked_at;
    bool is_outdated;

    /* The remaining members help to decide how to find a node quickly. They never affect the
     * result. */
    bool was_used, too_many_buckets;
    uint64_t last_used_at; /* a position in the journal */
    uint64_t close_scans;  /* how many scans there have been since the last long pause */
    uint64_t search_debt;  /* how much more recent searches cost than a ranking would have */
    struct no_fit no_fit;
    struct cache_table *ranking, *eviction_costs;
};

/* Finds or builds a task's class. The pointer is valid until the next call, or until a node
 * changes. The cluster must have a node. */
stow_status task_class_of(struct cluster *cluster, task_id task, struct task_class **out);

/* Returns STOW_ENOMEM if the cache ran out of memory while a task class was in use. Any result that
 * was computed from the class is then invalid. */
static inline stow_status cache_status(const struct cluster *cluster)
{
    return cluster->cache.is_invalid ? STOW_ENOMEM : STOW_OK;
}

enum filter_kinds {
    LOCAL_FILTERS = 1,
    RELATIVE_FILTERS = 2,
    ALL_FILTERS = LOCAL_FILTERS | RELATIVE_FILTERS,
};

/* Returns the lanes of `candidates` that pass the filters of the given kinds. */
uint64_t task_class_filter(const struct task_class *class, enum filter_kinds kinds,
                           const struct node_block *block, uint64_t candidates);
/* Writes each lane's sum of local scores. `totals` must be padded to a multiple of LANE_GROUP. */
void task_class_score(const struct task_class *class, const struct node_block *block,
                      double *totals);
/* Returns whether `node` passes all filters. Ignores holds. */
bool task_class_fits(struct cluster *cluster, const struct task_class *class, node_id node);
/* Writes the grants that a task of this class would get on a node where it fits. */
stow_status task_class_grants(struct cluster *cluster, const struct task_class *class, node_id node,
                              LIST(struct grant) *out);

#endif
