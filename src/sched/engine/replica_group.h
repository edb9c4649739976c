/* Groups: the tasks that have one spec, one list of labels, and the same budgets and allowance.
 *
 * Both sides of selector matching are indexed here. Postings lead from a label to the groups that
 * have it, so a new selector scans no tasks; the term index leads from labels to the terms that
 * bear on them, so a new task scans no selectors. */
#ifndef SCHED_ENGINE_REPLICA_GROUP_H
#define SCHED_ENGINE_REPLICA_GROUP_H

#include "sched/engine/model.h"
#include "sched/engine/selector_index.h"

struct posting {
    struct replica_group *group;
    struct posting *previous, *next;
    size_t length; /* of the whole list, in its first posting */
};

struct replica_group {
    const void *key;
    const struct spec *spec;
    /* The task's own, the spec's marks, and one under `term_key` for each of its terms. */
    label_list labels;
    LIST(char) budgets;
    const struct time_limit *time_limit;
    uint32_t task_count;
    task_id first_bound;
    struct task_class *class; /* a memo, good while `class_generation` is the cache's */
    uint64_t class_generation;
    struct posting postings[]; /* one for each label */
};

struct replica_groups {
    const char *term_key;
    struct map by_key;
    struct map postings;         /* label -> its first struct posting */
    struct selector_index terms; /* owners are struct affinity_term */
    uint64_t term_changes;
};

typedef void group_visitor(const struct replica_group *group, void *context);

/* NULL when memory runs out. */
struct replica_group *replica_group_join(struct replica_groups *groups, struct atoms *atoms,
                                         const struct task_def *def);
void replica_group_leave(struct replica_groups *groups, struct replica_group *group);
/* Calls `visit` once for each group that `wanted` matches, in no fixed order. */
void replica_groups_visit(const struct replica_groups *groups, selector wanted,
                          group_visitor *visit, void *context);
void replica_groups_mark(const struct replica_groups *groups);
void replica_groups_free(struct replica_groups *groups);

#endif
