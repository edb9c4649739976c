/* Stand-ins: tasks that hold a node for each member that a gang declares and does not have yet.
 * They are placed with the gang, and are never left bound. */
#ifndef SCHED_QUEUE_PLACEHOLDER_H
#define SCHED_QUEUE_PLACEHOLDER_H

#include "sched/queue/tree.h"

static inline bool task_is_placeholder(const struct task *task)
{
    return task->traits & TRAIT_PLACEHOLDER;
}

/* Whether the gang started before our time. Its missing members get their holds if there is room.
 */
static inline bool placeholders_need_restoring(const struct job *job)
{
    return job->def.has_placeholders && job->staying && job_is_forming(job);
}

/* Adds or removes stand-ins, until each role has just its minimum with those that run or wait. */
stow_status placeholders_update(struct job *job);
/* If a stand-in of the task's role holds a node, the task takes its place. */
stow_status placeholder_replace(struct queue_tree *tree, task_id task);
stow_status placeholders_remove(struct job *job);

#endif
