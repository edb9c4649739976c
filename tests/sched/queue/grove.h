/* A small cluster of CPUs and GPUs with a queue tree, for the tests of sched/queue. */
#ifndef TESTS_GROVE_H
#define TESTS_GROVE_H

#include "sched/plugins/profiles.h"
#include "sched/queue/line.h"
#include "sched/queue/turn.h"

struct grove {
    struct cluster *cluster;
    struct share share;
    struct turn turn;
    const struct profile *profile;
    int64_t cpu, gpu;
};

/* `grove` must not move. Queues go by share, and jobs by priority and then share. */
void grove_open(struct grove *grove, struct share_policy policy);
void grove_close(struct grove *grove);

/* A negative amount is left out. */
const struct amount *grove_amounts(struct grove *grove, int64_t cpus, int64_t gpus);
void grove_node(struct grove *grove, int64_t cpus, int64_t gpus);
/* `def.parent` is the root if it is NULL, and its weight at least 1. */
struct queue *grove_queue(struct grove *grove, struct queue_def def);
struct job *grove_job(struct grove *grove, struct job_def def);
/* It waits in line. */
task_id grove_task(struct grove *grove, struct role *role, int64_t cpus, int64_t gpus,
                   int64_t priority);
/* A new task like a victim, which is removed. With a `node` it is there and leaving; without, it
 * waits. */
task_id grove_replace(struct grove *grove, task_id victim, node_id node);

#endif
