/* Checks tasks and jobs against the limits of their queues and caps. */
#ifndef SCHED_QUEUE_LIMITS_H
#define SCHED_QUEUE_LIMITS_H

#include "sched/queue/tree.h"

/* Why a job or a task has to wait, in numbers. The frontends turn it into a message. */
struct obstacle {
    enum obstacle_kind {
        NO_OBSTACLE,
        OBSTACLE_REJECTED,  /* the job is rejected, or has timed out with `fails_on_timeout` */
        OBSTACLE_ADMISSION, /* `queue` has no room for the job's minimum */
        OBSTACLE_MEMBERS,   /* the job, or its `role`, has only `have` of the `need` members */
        OBSTACLE_RUNNING,   /* `queue` already runs as many jobs as it may */
        OBSTACLE_LIMIT,     /* `task` would exceed the limit of `queue` */
        OBSTACLE_NODES,     /* `task` fits on no node */
    } kind;
    task_id task;
    const struct role *role;
    const struct queue *queue; /* the root stands for the cluster */
    const struct job *holder;  /* a job that part of `held` is held for, or NULL */
    int64_t resource;
    /* The amount in use, the amount held for others, and the amount needed. Together they exceed
     * the limit. */
    wide have, held, need, limit;
    struct domain_shortage shortage; /* with OBSTACLE_NODES */
};

enum limit_scope {
    /* The task is pending, and all usage counts. */
    COUNT_ALL,
    COUNT_AS_PLACED, /* the task is already bound, so it is not added again */
    COUNT_OWN_JOB,   /* only the usage of the task's own gang counts */
};

/* Returns whether placing the task would exceed a limit, and if so fills in the obstacle. */
bool limits_block_task(struct queue_tree *tree, task_id task, enum limit_scope scope,
                       struct obstacle *out);
/* Returns whether starting the job would exceed a queue's `max_running`, and if so fills in the
 * obstacle. */
bool limits_block_start(const struct job *job, struct obstacle *out);
/* Returns whether there is no room for the job's minimum. The obstacle may be written either
 * way. */
bool limits_block_admission(struct job *job, struct obstacle *out);

/* Returns whether the queue is an ancestor of the job, or one of its caps. */
bool job_is_under(const struct job *job, const struct queue *queue);

/* Returns how far up the tree the job would stay within what its queues deserve, with `times`
 * copies of `amounts` added. Bit d is set if that holds for the job's ancestor at depth d + 1 and
 * for each of its ancestors below that. The job may then reclaim from the other branches under its
 * ancestor at depth d. */
uint64_t limits_within_deserved(const struct job *job, const struct amount *amounts, int times);
/* Returns the same, but ignores the room that pending tasks hold on nodes. */
uint64_t limits_within_deserved_ignoring_holds(const struct job *job, const struct amount *amounts,
                                               int times);
/* Returns whether the queue uses more than it deserves of any resource in `amounts`. A queue that
 * has no deserved amount for any of them is also overused. */
bool queue_is_overused(const struct queue *queue, const struct amount *amounts);

#endif
