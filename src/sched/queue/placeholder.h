/* A placeholder is a task that holds a node for a member that a gang has declared but does not have
 * yet, as in YuniKorn. Placeholders are placed with the gang, but are never left bound. */
#ifndef SCHED_QUEUE_PLACEHOLDER_H
#define SCHED_QUEUE_PLACEHOLDER_H

#include "sched/queue/tree.h"

static inline bool task_is_placeholder(const struct task *task)
{
    return task->traits & TRAIT_PLACEHOLDER;
}

/* Returns whether the gang was already partly running when we first saw it. Its missing members
 * then get their placeholders if there is free room. */
static inline bool placeholders_need_restoring(const struct job *job)
{
    return job->def.has_placeholders && job->staying && job_is_forming(job);
}

/* Adds or removes placeholders until each role has exactly its minimum, counting its running,
 * finished and pending tasks. */
stow_status placeholders_update(struct job *job);
/* If a placeholder of the task's role holds a node, removes it and lets the task hold that node. */
stow_status placeholder_replace(struct queue_tree *tree, task_id task);
/* Removes all of the job's placeholders. */
stow_status placeholders_remove(struct job *job);

#endif
