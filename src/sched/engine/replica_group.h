/* A replica group is the set of tasks that have the same spec, labels, disruption budgets and time
 * limit. Those are stored once, in the group.
 *
 * Selector matching is indexed here in both directions. An inverted index leads from a label to the
 * groups that have it, so a new selector does not scan all tasks. A selector index leads from
 * labels to the affinity terms that match them, so a new task does not scan all terms. */
#ifndef SCHED_ENGINE_REPLICA_GROUP_H
#define SCHED_ENGINE_REPLICA_GROUP_H

#include "sched/engine/model.h"
#include "sched/engine/selector_index.h"

/* An entry of the inverted index: one link in the list of groups that have some label. */
struct posting {
    struct replica_group *group;
    struct posting *previous, *next;
    size_t length; /* the length of the list; valid only in its first posting */
};

struct counter_list {
    struct counter **at;
    size_t count, capacity;
};

struct replica_group {
    uint64_t key; /* in `by_key` */
    label_list own_labels;
    const struct spec *spec;
    /* The task's own labels, the spec's `extra_labels`, and a label under `term_key` for each of
     * the spec's affinity terms. */
    label_list labels;
    LIST(char) budgets;
    const struct time_limit *time_limit;
    uint32_t task_count;
    task_id first_bound;
    /* The cached task class, or NULL. It is valid while `class_generation` is current (see
     * task_class_of()). */
    struct task_class *class;
    uint64_t class_generation;
    /* See counters_of_group(). The list is valid while `counters_as_of` is one more than the number
     * of times that the cache has been cleared. */
    struct counter_list counters;
    uint64_t counters_as_of;
    struct posting postings[]; /* one for each label */
};

struct replica_groups {
    /* The private label key that lets a selector find the tasks that have an affinity term. */
    const char *term_key;
    struct map by_key;           /* a hash of what the group's tasks share -> the group */
    struct map postings;         /* label -> its first struct posting */
    struct selector_index terms; /* the affinity terms of all tasks */
    /* Grows when the classes of all groups become out of date. */
    uint64_t term_changes;
    bool has_classes; /* some group has got its class since `term_changes` last grew */
};

typedef void group_visitor(const struct replica_group *group, void *context);

/* Counts one more task in the group for `def`, and creates the group if needed. Returns NULL when
 * memory runs out. */
struct replica_group *replica_group_join(struct replica_groups *groups, struct atoms *atoms,
                                         const struct task_def *def);
/* Counts one task fewer in the group, and frees the group when it is empty. */
void replica_group_leave(struct replica_groups *groups, struct replica_group *group);
/* Calls `visit` once for each group that `wanted` matches, in no fixed order. */
void replica_groups_visit(const struct replica_groups *groups, selector wanted,
                          group_visitor *visit, void *context);
/* Marks the atoms that the groups use, for garbage collection. */
void replica_groups_mark(const struct replica_groups *groups);
void replica_groups_free(struct replica_groups *groups);

#endif
