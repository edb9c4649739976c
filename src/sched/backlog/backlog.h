/* Describes tasks and nodes as a problem for the solver in sched/binpack.
 *
 * Requests become sizes, and rules against sharing a node become caps and conflicts. Every other
 * local filter decides which nodes allow a class. A rule that counts tasks by domain, such as a
 * spread over zones, is kept by leaving each bound task that it concerns in its present domain. A
 * bound task that has grants, such as devices or volumes, stays on its node.
 *
 * The description is close, but not exact. The engine must check whatever the solver proposes. */
#ifndef SCHED_BACKLOG_BACKLOG_H
#define SCHED_BACKLOG_BACKLOG_H

#include "sched/binpack/binpack.h"
#include "sched/engine/cluster.h"

struct backlog_task {
    task_id task;
    node_id node;    /* where it is bound, or NO_NODE */
    bool stays;      /* it may not move, but other tasks' moves must keep its rules */
    const void *tag; /* see `tags_agree` */
};

struct backlog_tasks {
    struct backlog_task *at;
    size_t count, capacity;
};

/* A node that may get tasks. */
struct node_offer {
    node_id node;
    double price;
    bool is_sample; /* it stands for any number of nodes like it */
    const void *tag;
};

struct node_offers {
    struct node_offer *at;
    size_t count, capacity;
};

/* The tasks of one class of items. */
struct task_set {
    struct backlog_tasks tasks;
    const struct task_class *class;
    VEC(const struct counter *) counters; /* of the rules by domain that concern the tasks */
    uint64_t *passing; /* for pending tasks under such rules: the nodes that those rules pass */
};

/* Set `cluster` and zero the rest. */
struct backlog {
    struct cluster *cluster;
    VEC(struct task_set) sets; /* by class of items, in the order of their first tasks */
    size_t lifted_count;
    /* These are set by backlog_describe(). Equal nodes share a type of bin. The problem starts from
     * where the tasks were, and its budget is for the caller to set. */
    struct binpack_problem problem;
    VEC(struct node_offers) offers; /* by type of bin, in the order of the start */
    struct arena arena;
    /* Optional. A rule of the caller's own, on whether a task may go to an offer's node. */
    bool (*tags_agree)(const void *of_task, const void *of_offer);
};

/* Sorts the tasks into sets, and unbinds those that can move. Call it in a transaction. Returns
 * false, with nothing unbound, if the tasks are too varied for the engine's cache. */
bool backlog_lift(struct backlog *backlog, const struct backlog_tasks *tasks);
/* Builds the problem. The cluster must be as backlog_lift() left it. */
void backlog_describe(struct backlog *backlog, const struct node_offers *offers);
/* Returns a budget that suits the number of tasks that were lifted, up to `most`. */
int64_t backlog_work(const struct backlog *backlog, int64_t most);
void backlog_free(struct backlog *backlog);

#endif
