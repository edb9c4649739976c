/* A small cluster of CPUs and GPUs with a queue tree, for the tests of sched/queue. */
#ifndef TESTS_SCHED_QUEUE_FIXTURE_H
#define TESTS_SCHED_QUEUE_FIXTURE_H

#include "sched/plugins/profiles.h"
#include "sched/queue/pending.h"
#include "sched/queue/scheduling_cycle.h"

struct fixture {
    struct cluster *cluster;
    struct queue_tree tree;
    struct scheduling_cycle cycle;
    const struct profile *profile;
    int64_t cpu, gpu;
};

/* Sets up an empty fixture, which must not move afterwards. Queues are ordered by share, and jobs
 * by priority and then by share. */
void fixture_open(struct fixture *fixture, struct queue_tree_policy policy);
void fixture_close(struct fixture *fixture);

/* Returns the two amounts as an atom, leaving out any that is negative. */
const struct amount *fixture_amounts(struct fixture *fixture, int64_t cpus, int64_t gpus);
void fixture_node(struct fixture *fixture, int64_t cpus, int64_t gpus);
/* Adds a queue. By default its parent is the root and its weight is 1. */
struct queue *fixture_queue(struct fixture *fixture, struct queue_def def);
struct job *fixture_job(struct fixture *fixture, struct job_def def);
/* Adds a task to its job's pending queue. */
task_id fixture_task(struct fixture *fixture, struct role *role, int64_t cpus, int64_t gpus,
                     int64_t priority);
/* Removes a victim and adds an equal task. The new task is terminating on `node`, or pending if
 * that is NO_NODE. */
task_id fixture_replace(struct fixture *fixture, task_id victim, node_id node);

#endif
