/* What the queues allow. */
#ifndef SCHED_QUEUE_LIMITS_H
#define SCHED_QUEUE_LIMITS_H

#include "sched/queue/tree.h"

/* Why a job or a task has to wait, in numbers. Dialects put it into words. */
struct obstacle {
    enum obstacle_kind {
        NO_OBSTACLE,
        OBSTACLE_BLOCKED,   /* as its definition says, or it is late and fails for that */
        OBSTACLE_ADMISSION, /* there is no room for its minimum, in `queue` */
        OBSTACLE_MEMBERS,   /* it, or `role`, has `have` of the `need` that it needs */
        OBSTACLE_RUNNING,   /* `queue` runs as many jobs as it may */
        OBSTACLE_LIMIT,     /* `task` would pass the limit of `queue` */
        OBSTACLE_NODES,     /* `task` fits nowhere */
    } kind;
    task_id task;
    const struct role *role;
    const struct queue *queue; /* the root stands for the cluster */
    const struct job *holder;  /* one of those that hold `held`, if it is known */
    int64_t resource;
    wide have, held, need, limit; /* have + held + need > limit */
};

enum counting {
    COUNT_ALL,
    COUNT_AS_PLACED, /* the task is bound already */
    COUNT_OWN_JOB,   /* as if every task but those of its gang had finished */
};

/* Each of these returns whether there is an obstacle, and if so fills it in. */
bool limits_block_task(struct queue_tree *tree, task_id task, enum counting scope,
                       struct obstacle *out);
bool limits_block_start(const struct job *job, struct obstacle *out);
bool limits_block_admission(struct job *job, struct obstacle *out);

/* Whether the queue is above the job, or one of its caps. */
bool job_is_under(const struct job *job, const struct queue *queue);

/* A set of depths: under its ancestor at each of those, the job's side would stay within what it
 * deserves of the resources in `amounts`, with `times` times as much added. */
uint64_t limits_within_deserved(const struct job *job, const struct amount *amounts, int times);
/* The same, if no pending task held a node. */
uint64_t limits_within_deserved_ignoring_holds(const struct job *job, const struct amount *amounts,
                                               int times);
/* Whether the queue has more than it deserves of one of these, or deserves none of them. */
bool queue_is_overused(const struct queue *queue, const struct amount *amounts);

#endif
