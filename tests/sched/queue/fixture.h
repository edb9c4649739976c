/* A small cluster of CPUs and GPUs with a queue tree, for the tests of sched/queue. */
#ifndef TESTS_GROVE_H
#define TESTS_GROVE_H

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

/* `fixture` must not move. Queues go by share, and jobs by priority and then share. */
void fixture_open(struct fixture *fixture, struct queue_tree_policy policy);
void fixture_close(struct fixture *fixture);

/* A negative amount is left out. */
const struct amount *fixture_amounts(struct fixture *fixture, int64_t cpus, int64_t gpus);
void fixture_node(struct fixture *fixture, int64_t cpus, int64_t gpus);
/* `def.parent` is the root if it is NULL, and its weight at least 1. */
struct queue *fixture_queue(struct fixture *fixture, struct queue_def def);
struct job *fixture_job(struct fixture *fixture, struct job_def def);
/* It waits in line. */
task_id fixture_task(struct fixture *fixture, struct role *role, int64_t cpus, int64_t gpus,
                     int64_t priority);
/* A new task like a victim, which is removed. With a `node` it is there and leaving; without, it
 * waits. */
task_id fixture_replace(struct fixture *fixture, task_id victim, node_id node);

#endif
