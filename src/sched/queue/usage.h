/* Keeps the resource usage of jobs and queues up to date. Only usage_track_resource() can fail. */
#ifndef SCHED_QUEUE_USAGE_H
#define SCHED_QUEUE_USAGE_H

#include "sched/queue/tree.h"

/* Gives the entity and its ancestors a usage record for the resource, if they have none. Returns
 * false when memory runs out. */
bool usage_track_resource(struct queue_tree *tree, struct sched_entity *entity, int64_t resource);
/* Adds an entity's sums to its ancestors and caps, or subtracts them if `sign` is -1. */
void usage_add_to_ancestors(struct sched_entity *entity, int sign);
/* Updates the sums when a job's task enters (+1) or leaves (-1) a state. The engine calls it. */
void usage_on_task_change(const struct task *task, enum task_state state, int sign);
/* Counts a bound task as if it were terminating, to test an eviction. A `sign` of -1 undoes it. */
void usage_count_as_terminating(const struct task *task, int sign);
/* Recomputes the job's demand, the room held for its minimum, and when that hold ends. */
void usage_update_job(struct job *job);
/* Returns the dominant share that the job would have with `requests` added to its usage. */
double job_share_with(const struct job *job, const struct amount *requests);

#endif
